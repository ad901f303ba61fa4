#pragma once

#include <iostream>

#include "support/server.h"
#include "support/write_load.h"

namespace cleave::test {

inline ServerOptions durable() { return {.settings = {{"fsync", "on"}}}; }

inline ServerOptions durable_without_cleave() {
  return {.settings = {{"fsync", "on"}, {"shared_preload_libraries", ""}}};
}

// Replaces the database "bench" with one that has the extension and orders, all flushed to disk.
inline pq::Address new_orders_database(const Server& server, std::int64_t rows) {
  pq::Connection admin = server.connect();
  admin.execute(sql("DROP DATABASE IF EXISTS bench (FORCE)"));
  admin.execute(sql("CREATE DATABASE bench"));
  pq::Connection db = server.connect("bench");
  db.execute(sql("CREATE EXTENSION cleave"));
  create_orders(db, rows);
  db.execute(sql("CHECKPOINT"));
  return server.address("bench");
}

// A new orders database with two workers. It is dropped before they stop.
struct WithWorkers {
  WithWorkers(const Server& server, std::int64_t rows)
      : admin(server.connect()), address(new_orders_database(server, rows)) {
    for (const Server* worker : {&first, &second}) {
      pq::Connection(address).execute(
          sql("SELECT cleave.add_node('127.0.0.1', {})", worker->port()));
    }
  }

  ~WithWorkers() {
    try {
      admin.execute(sql("DROP DATABASE bench (FORCE)"));
    } catch (const Error& error) {
      std::cerr << error.message() << '\n';
    }
  }

  Server first{durable()};
  Server second{durable()};
  pq::Connection admin;
  pq::Address address;
};

// Stops the load, and throws unless every write succeeded and is in the table.
inline LoadReport stop_and_verify(WriteLoad& load, Session& db) {
  LoadReport report = load.stop();
  if (report.failures > 0) {
    throw Error(sqlstate::kInternal, "{} writes failed: {}", report.failures, report.first_failure);
  }
  if (const std::int64_t wrong = load.wrong_rows(db); wrong > 0) {
    throw Error(sqlstate::kDataCorrupted, "{} rows differ from the writers' record", wrong);
  }
  return report;
}

}  // namespace cleave::test
