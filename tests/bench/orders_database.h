#pragma once

#include "support/server.h"
#include "support/write_load.h"

namespace cleave::test {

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
