// What a job needs of its server.

#include <gmock/gmock.h>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/database.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Prerequisites : public testing::Test {
 protected:
  Prerequisites() {
    db.execute(
        sql("CREATE EXTENSION cleave; CREATE TABLE t (id int PRIMARY KEY);"
            "INSERT INTO t SELECT generate_series(1, 100)"));
  }

  void restart(const Settings& settings) {
    server.restart(settings);
    db = server.connect();
  }

  // Even a call that does not wait gets the error, and no job is recorded.
  void expect_refusal_naming(const std::string& setting) {
    const std::string objects = objects_in(db);
    const Error error = error_of(db, distribute("t", "id", 2).call_in_background());
    EXPECT_THAT(error.message() + error.detail() + error.hint(), HasSubstr(setting));
    EXPECT_NE(error.hint(), "");
    EXPECT_EQ(objects_in(db), objects);
    EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM cleave_internal.job")), "0");
  }

  Server server;
  pq::Connection db = server.connect();
};

TEST_F(Prerequisites, AJobIsRefusedWithoutLogicalWal) {
  restart({{"wal_level", "replica"}});
  expect_refusal_naming("wal_level");
}

TEST_F(Prerequisites, AJobIsRefusedUnlessCleaveIsPreloaded) {
  restart({{"shared_preload_libraries", ""}});
  expect_refusal_naming("shared_preload_libraries");
}

TEST_F(Prerequisites, AJobIsRefusedUnlessItsOutputPluginIsAllowed) {
  if (db.query(sql("SELECT FROM pg_settings WHERE name = 'output_plugin_libraries'")).empty()) {
    GTEST_SKIP() << "this server allows every output plugin";
  }
  restart({{"output_plugin_libraries", "pgoutput"}});
  expect_refusal_naming("output_plugin_libraries");
}

TEST_F(Prerequisites, AJobIsRefusedWithoutAFreeSlot) {
  restart({{"max_replication_slots", "1"}});
  db.execute(sql("SELECT pg_create_physical_replication_slot('taken')"));
  expect_refusal_naming("max_replication_slots");
  db.execute(sql("SELECT pg_drop_replication_slot('taken')"));
  run(db, distribute("t", "id", 2));
}

TEST_F(Prerequisites, AJobIsRefusedWithoutAFreeWalSender) {
  restart({{"max_wal_senders", "0"}});
  expect_refusal_naming("max_wal_senders");
}

TEST_F(Prerequisites, AJobIsRefusedWithoutAFreeBackgroundWorker) {
  restart({{"max_worker_processes", "0"}});
  expect_refusal_naming("max_worker_processes");
}

TEST_F(Prerequisites, AJobNeedsNoPasswordWhereEveryLoginDoes) {
  db.execute(sql("ALTER ROLE postgres PASSWORD 'of the test'"));
  db.execute(sql("ALTER SYSTEM SET log_statement = 'all'"));
  write_file(server.data_directory() / "pg_hba.conf",
             "local all all scram-sha-256\nhost all all 127.0.0.1/32 scram-sha-256\n");
  server.restart();
  EXPECT_THROW(server.connect(), Error);
  pq::Address address = server.address();
  address["password"] = "of the test";
  db = pq::Connection(address);

  const JobId job = run_until_ready(db, distribute("t", "id", 2));
  db.execute(sql("DELETE FROM t WHERE id > 90"));
  cut_over(db, job);
  db.execute(sql("SELECT cleave.cancel({})", run_until_ready(db, split_first_shard("t"))));

  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "90");
  EXPECT_EQ(leftovers_in(db), "");
  EXPECT_THAT(server.log(), testing::Not(testing::ContainsRegex("PASSWORD E?'")));
}

TEST_F(Prerequisites, AJobThatCannotLogInSaysSoAndLeavesNothing) {
  const std::string objects = objects_in(db);
  write_file(server.data_directory() / "pg_hba.conf", "local all all reject\n");
  db.execute(sql("SELECT pg_reload_conf()"));
  wait_until("logins are rejected", [&] {
    try {
      server.connect();
      return false;
    } catch (const Error&) {
      return true;
    }
  });
  const Error error = error_of(db, distribute("t", "id", 2).call());
  EXPECT_THAT(error.message() + error.detail() + error.hint(), HasSubstr("pg_hba.conf"));
  EXPECT_EQ(objects_in(db), objects);
}

TEST_F(Prerequisites, AJobDoesNotPassForASynchronousStandby) {
  restart({{"synchronous_standby_names", "*"}, {"synchronous_commit", "local"}});
  const JobId job = run_until_ready(db, distribute("t", "id", 2));
  pq::Connection writer = server.connect();
  writer.send(sql("SET synchronous_commit = on; INSERT INTO t VALUES (101)"));
  const Sql waits =
      sql("SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = {}", writer.backend());
  wait_until("the commit waits, or has returned",
             [&] { return writer.answered() || text_of(db, waits) == "t"; });

  // Two rounds, so that the job has had cause to report a position past the waiting commit.
  for (int id = 102; id <= 103; ++id) {
    const auto written =
        db.value<Lsn>(sql("INSERT INTO t VALUES ({}) RETURNING pg_current_wal_insert_lsn()", id));
    wait_until(db, sql("SELECT applied >= {} FROM cleave_internal.job_position", written));
  }
  EXPECT_EQ(text_of(db, sql("SELECT application_name FROM pg_stat_replication "
                            "WHERE sync_state <> 'async' AND flush_lsn IS NOT NULL")),
            "");
  EXPECT_FALSE(writer.answered());

  db.execute(sql("SELECT pg_cancel_backend({})", writer.backend()));
  writer.finish();
  cut_over(db, job);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "103");
}

}  // namespace
}  // namespace cleave::test
