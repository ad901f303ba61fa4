#pragma once

#include <gtest/gtest.h>

#include <array>
#include <iostream>

#include "support/results.h"
#include "support/server.h"
#include "support/wait.h"

namespace cleave::test {

// A coordinator's server and two workers'. The database "shop" has the table t on both workers and
// its twin, plain. `admin` is in "postgres", which does not have the extension.
class ServersTest : public testing::Test {
 protected:
  ServersTest() { create_cluster("shop", head(), {1, 2}); }
  ~ServersTest() override {
    if (!HasFailure()) return;
    for (const Server& server : servers) std::cout << log_excerpt(server.log());
  }

  Server& head() { return servers[0]; }

  void create_cluster(const std::string& name, const Server& coordinator,
                      const std::vector<int>& workers) {
    const Sql create = sql("CREATE DATABASE {} STRATEGY file_copy", Identifier{name});
    coordinator.connect().execute(create);
    pq::Connection db = coordinator.connect(name);
    db.execute(sql("CREATE EXTENSION cleave"));
    for (const int id : workers) {
      servers.at(id).connect().execute(create);
      db.execute(sql("SELECT cleave.add_node('127.0.0.1', {})", servers.at(id).port()));
    }
    db.execute(sql(R"(CREATE TABLE plain AS SELECT generate_series(1, 20) AS id, {} AS v;
                      CREATE TABLE t AS TABLE plain;
                      SELECT create_distributed_table('t', 'id', shard_count => 2))",
                   Text{name}));
  }

  // What t holds, once that is checked against the plain table.
  std::string contents_of(const std::string& database, const std::string& user = "postgres") {
    pq::Connection db = head().connect(database, user);
    EXPECT_EQ(text_of(db, sql("TABLE t ORDER BY id")), text_of(db, sql("TABLE plain ORDER BY id")));
    return text_of(db, sql("SELECT v, count(*) FROM t GROUP BY v ORDER BY v"));
  }

  std::string on(int server, const Sql& statement) {
    pq::Connection session = servers.at(server).connect();
    return text_of(session, statement);
  }

  void wait_for_errands() {
    wait_until(admin, sql("SELECT count(*) = 0 FROM pg_shseclabel WHERE provider ~ 'errand'"));
  }

  // Sends the statement from `admin`, and returns once its commit has stopped at the point.
  void run_until(const char* point, const Sql& statement) {
    pq::Connection observer = head().connect();
    observer.execute(sql(R"(
        CREATE OR REPLACE FUNCTION stop_at(text) RETURNS void LANGUAGE c AS 'cleave', 'cleave_stop_at';
        CREATE OR REPLACE FUNCTION stopped() RETURNS int LANGUAGE c AS 'cleave', 'cleave_stopped_process';
        SELECT stop_at({}))",
                         Text{point}));
    admin.send(statement);
    wait_until(observer, sql("SELECT stopped() > 0"));
  }

  void crash(int server) {
    servers.at(server).crash();
    servers.at(server).start();
    if (server == 0) admin = head().connect();
  }

  std::array<Server, 3> servers{Server{}, Server{}, Server{}};
  pq::Connection admin = head().connect();
};

}  // namespace cleave::test
