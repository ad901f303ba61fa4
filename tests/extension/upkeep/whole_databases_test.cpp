// CREATE, DROP and RENAME of a database that has workers, from a database that has no cleave.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "extension/upkeep/servers.h"
#include "support/installation.h"
#include "support/sandbox.h"
#include "tools/stream/stream_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class WholeDatabases : public ServersTest {
 protected:
  // Databases, slots, origins and prepared transactions.
  std::string held_by(int server) {
    return on(server, sql(R"(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '') FROM (
        SELECT datname::text FROM pg_database WHERE oid >= 16384
        UNION ALL SELECT slot_name FROM pg_replication_slots
        UNION ALL SELECT roname FROM pg_replication_origin
        UNION ALL SELECT gid FROM pg_prepared_xacts) held (name))"));
  }

  void expect_everywhere(const std::string& held) {
    for (const int server : {0, 1, 2}) EXPECT_EQ(held_by(server), held) << "server " << server;
  }

  void in(const std::string& database, const Sql& statement) {
    head().connect(database).execute(statement);
  }

  static Sql set_all(const char* value) {
    return sql("UPDATE t SET v = {}; UPDATE plain SET v = {}", Text{value}, Text{value});
  }

  static Sql copy_shop() { return sql("CREATE DATABASE next TEMPLATE shop STRATEGY file_copy"); }

  void back_up_into(Server& clone) {
    clone.stop();
    const std::filesystem::path data = clone.data_directory();
    const std::string settings = read_file(data / "postgresql.conf");
    std::filesystem::remove_all(data);
    output_of(
        as_owner_of(data.parent_path(), {"pg_basebackup", "--dbname", head().conninfo(), "--pgdata",
                                         data, "--checkpoint=fast", "--no-sync"}));
    write_file(data / "postgresql.conf", settings);
  }

  // Behind the coordinator's back.
  void on_worker_alone(int server, const Sql& statements) {
    pq::Connection worker = servers.at(server).connect();
    worker.execute(
        sql("BEGIN; SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname <> 'postgres'; {}; COMMIT",
            statements));
  }
};

TEST_F(WholeDatabases, ACopyHasItsOwnShardsAndCanTakeTheOriginalsName) {
  admin.execute(copy_shop());
  expect_everywhere("next shop");
  in("next", set_all("new"));
  EXPECT_EQ(contents_of("shop"), "shop|20");

  const Sql trade = sql(R"(ALTER DATABASE shop RENAME TO "a ""b\";
                           ALTER DATABASE next RENAME TO shop;
                           ALTER DATABASE "a ""b\" RENAME TO next)");
  admin.execute(sql("BEGIN; {}; ROLLBACK", trade));
  admin.execute(sql("BEGIN; SAVEPOINT s; {}; ROLLBACK TO s; COMMIT", trade));
  EXPECT_EQ(contents_of("shop"), "shop|20");
  admin.execute(trade);
  EXPECT_EQ(contents_of("shop"), "new|20");
  EXPECT_EQ(contents_of("next"), "shop|20");

  admin.execute(sql("DROP DATABASE next"));
  expect_everywhere("shop");
  pq::Connection db = head().connect("shop");
  run(db, split_first_shard_across("t"));
  // From inside the template, whose session has links to the workers.
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "20");
  db.execute(copy_shop());
  db.execute(set_all("newer"));
  EXPECT_EQ(contents_of("next"), "new|20");
  wait_for_errands();
}

TEST_F(WholeDatabases, ACopyHasTheQueuedRowsAndFinishesTheJob) {
  JobId job;
  {
    pq::Connection db = head().connect("shop");
    job = run_until_ready(db, split_first_shard_across("t"));
    db.execute(sql(R"(INSERT INTO plain SELECT generate_series(21, 40), 'queued';
                      SET cleave.async_insert = on; INSERT INTO t SELECT * FROM plain WHERE id > 20)"));
  }
  admin.execute(copy_shop());
  admin.execute(sql("ALTER DATABASE shop RENAME TO old"));
  for (const char* name : {"old", "next"}) {
    pq::Connection db = head().connect(name);
    db.execute(sql("SELECT cleave.flush()"));
    cut_over(db, job);
    EXPECT_EQ(layout_of(db, "t"), "2/1 4/0 4/2");
    EXPECT_EQ(contents_of(name), "queued|20\nshop|20");
  }
  expect_everywhere("next old");
}

TEST_F(WholeDatabases, NothingUsesRenamesOrDropsAnotherClustersDatabase) {
  admin.execute(copy_shop());
  in("shop", sql("CREATE PUBLICATION feed FOR TABLE t"));
  on_worker_alone(
      1, sql(R"(ALTER DATABASE shop RENAME TO aside; ALTER DATABASE next RENAME TO shop)"));
  {
    pq::Connection db = head().connect("shop");
    for (const Sql& use : {sql("TABLE t"), sql("DELETE FROM t"), sql("VACUUM t")}) {
      EXPECT_THAT(error_of(db, use).detail(), HasSubstr("belongs to another cluster"));
    }
  }
  {
    const std::filesystem::path log = new_folder() / "log";
    const Process stream(stream_of(head().conninfo("shop")), log, log);
    wait_until("the stream is turned away",
               [&] { return read_file(log).find("another cluster") != std::string::npos; });
  }
  EXPECT_THAT(error_of(admin, sql("ALTER DATABASE shop RENAME TO old")).detail(),
              HasSubstr("belongs to another cluster"));

  admin.execute(sql("DROP DATABASE shop"));
  wait_for_errands();
  EXPECT_EQ(held_by(1), "aside shop");
  EXPECT_EQ(held_by(2), "next");
  // That worker has the new name already.
  admin.execute(sql("ALTER DATABASE next RENAME TO shop"));
  EXPECT_EQ(contents_of("shop"), "shop|20");
}

TEST_F(WholeDatabases, ANameThatAWorkerUsesOrAWorkerThatIsDownChangesNothing) {
  on(2, sql("CREATE DATABASE next STRATEGY file_copy"));
  const Sql rename = sql("ALTER DATABASE shop RENAME TO next");
  for (const Sql& statement : {copy_shop(), rename}) {
    const Error error = error_of(admin, statement);
    EXPECT_EQ(error.state().text(), "42P04");
    EXPECT_THAT(error.message(), HasSubstr("already exists on node 2"));
  }
  on(2, sql("DROP DATABASE next"));
  {
    // The other worker has made its copy by the time that this one gives up.
    const pq::Connection visitor = servers[2].connect("shop");
    EXPECT_THAT(error_of(admin, copy_shop()).message(), HasSubstr("on node 2"));
  }
  wait_for_errands();
  servers[2].stop();
  for (const Sql& statement : {copy_shop(), rename}) {
    EXPECT_THAT(error_of(admin, statement).message(), HasSubstr("cannot connect to node 2"));
  }
  servers[2].start();
  expect_everywhere("shop");
  EXPECT_EQ(contents_of("shop"), "shop|20");
}

TEST_F(WholeDatabases, ACrashLeavesACopyOrARenameOnAllNodesOrOnNone) {
  const auto interrupt = [&](const char* point, const Sql& statement, const std::string& held) {
    run_until(point, statement);
    crash(1);
    crash(0);
    wait_for_errands();
    expect_everywhere(held);
  };
  interrupt("swap_prepared", copy_shop(), "shop");
  interrupt("swap_decided", copy_shop(), "next shop");
  in("next", set_all("new"));
  const Sql rename = sql("ALTER DATABASE shop RENAME TO old; ALTER DATABASE next RENAME TO shop");
  interrupt("swap_prepared", rename, "next shop");
  interrupt("swap_decided", rename, "old shop");
  EXPECT_EQ(contents_of("shop"), "new|20");
  EXPECT_EQ(contents_of("old"), "shop|20");
}

TEST_F(WholeDatabases, ACopyWaitsForACommitThatWasInterrupted) {
  servers[1].connect("shop").execute(
      sql("BEGIN; DELETE FROM t; PREPARE TRANSACTION 'cleave_1_1_00'"));
  admin.execute(copy_shop());
  EXPECT_EQ(contents_of("next"), "shop|20");
}

TEST_F(WholeDatabases, TheOwnerDropsOneDuringAJobAndACommit) {
  admin.execute(sql("CREATE ROLE keeper LOGIN; ALTER DATABASE shop OWNER TO keeper"));
  {
    pq::Connection db = head().connect("shop");
    db.execute(sql("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')"));
    db.execute(sql("SELECT cleave.spread_slot('feed')"));
    db.execute(sql("CREATE TABLE local (id int PRIMARY KEY)"));
    run_until_ready(db, distribute("local", "id", 2));
    db.execute(sql("SELECT cleave_internal.stop_at('swap_decided')"));
    db.execute(split_first_shard_across("t").call_in_background());
    wait_until(db, sql("SELECT cleave_internal.stopped_process() > 0"));
  }
  servers[1].connect("shop").execute(sql("BEGIN; PREPARE TRANSACTION 'cleave_1_1_00'"));
  admin.execute(sql("CREATE ROLE stranger LOGIN"));
  pq::Connection stranger = head().connect("postgres", "stranger");
  EXPECT_EQ(error_of(stranger, sql("DROP DATABASE shop (FORCE)")).state(),
            sqlstate::kInsufficientPrivilege);
  head().connect("postgres", "keeper").execute(sql("DROP DATABASE shop (FORCE)"));
  expect_everywhere("");
  wait_for_errands();
  EXPECT_EQ(on(0, sql("SELECT count(*) FROM pg_shseclabel")), "0");
}

TEST_F(WholeDatabases, AWorkerThatWasDownDropsItsPartLater) {
  admin.execute(copy_shop());
  wait_for_errands();
  servers[1].stop();
  servers[2].stop();
  admin.execute(sql("DROP DATABASE next"));
  crash(0);
  pq::Connection db = head().connect("shop");
  EXPECT_EQ(text_of(db, sql("SELECT task, subject FROM cleave.errands WHERE port = {}",
                            servers[1].port())),
            "drop database|next");
  db.execute(sql("SELECT cleave.abandon_errands('127.0.0.1', {})", servers[2].port()));
  servers[1].start();
  servers[2].start();
  wait_for_errands();
  EXPECT_EQ(held_by(1), "shop");
  EXPECT_EQ(held_by(2), "next shop");
}

TEST_F(WholeDatabases, AWorkersOwnTableKeepsItsDatabase) {
  in("shop", sql("CREATE TABLE r (id int PRIMARY KEY); SELECT create_reference_table('r')"));
  in("shop", sql("CREATE PUBLICATION feed FOR TABLE t, plain"));
  servers[1].connect("shop").execute(sql("CREATE TABLE own AS SELECT 7 AS id"));
  {
    pq::Connection db = head().connect("shop");
    run_until_ready(db, split_first_shard_across("t"));
  }
  admin.execute(sql("DROP DATABASE shop"));
  wait_for_errands();
  EXPECT_EQ(held_by(1), "shop");
  EXPECT_EQ(held_by(2), "");
  pq::Connection kept = servers[1].connect("shop");
  EXPECT_EQ(text_of(kept, sql("SELECT tablename, id FROM pg_tables, own WHERE schemaname !~ "
                              "'^(pg_|information_schema)'")),
            "own|7");
}

TEST_F(WholeDatabases, ARestoreOverTheCoordinatorDropsTheWorkersDatabases) {
  const std::string dump = new_folder() / "dump";
  output_of({"pg_dump", "--format=custom", "--file", dump, head().conninfo("shop")});
  output_of({"pg_restore", "--clean", "--if-exists", "--dbname", head().conninfo("shop"), dump});
  wait_for_errands();
  EXPECT_EQ(held_by(1) + held_by(2), "");
  in("shop", sql("SELECT cleave.add_node('127.0.0.1', {})", servers[1].port()));
  in("shop", sql("SELECT cleave.rebalance()"));
  EXPECT_EQ(contents_of("shop"), "shop|20");
}

TEST_F(WholeDatabases, DroppingPostgresLeavesTheWorkersAnEmptyOne) {
  admin.execute(sql("CREATE EXTENSION cleave"));
  admin.execute(sql("SELECT cleave.add_node('127.0.0.1', {})", servers[1].port()));
  admin = head().connect("template1");
  admin.execute(sql("DROP DATABASE postgres (FORCE)"));
  admin.execute(sql("CREATE DATABASE postgres TEMPLATE template0"));
  wait_for_errands();
  EXPECT_EQ(on(1, sql("SELECT string_agg(extname, ' ') FROM pg_extension")), "plpgsql");
  EXPECT_EQ(contents_of("shop"), "shop|20");
}

TEST_F(WholeDatabases, AnOrdinaryRoleCopiesATemplateThatAllowsNoConnections) {
  admin.execute(sql("CREATE ROLE maker LOGIN CREATEDB"));
  admin.execute(sql("ALTER DATABASE shop IS_TEMPLATE true ALLOW_CONNECTIONS false"));
  pq::Connection maker = head().connect("postgres", "maker");
  maker.execute(sql("CREATE DATABASE first TEMPLATE shop ALLOW_CONNECTIONS false"));
  maker.execute(sql("CREATE DATABASE second TEMPLATE first STRATEGY file_copy"));
  maker.execute(sql("ALTER DATABASE second RENAME TO third"));
  maker.execute(sql("DROP DATABASE first"));
  EXPECT_EQ(error_of(maker, sql("DROP DATABASE shop")).state(), sqlstate::kInsufficientPrivilege);
  expect_everywhere("shop third");
  EXPECT_EQ(contents_of("third"), "shop|20");
  const Sql cluster = sql("SELECT cluster_id FROM cleave_internal.membership");
  pq::Connection here = head().connect("third");
  pq::Connection there = servers[1].connect("third");
  pq::Connection original = servers[1].connect("shop");
  wait_until("the copy's catalog has its identity",
             [&] { return text_of(here, cluster) == text_of(there, cluster); });
  EXPECT_NE(text_of(there, cluster), text_of(original, cluster));
}

TEST_F(WholeDatabases, ACopyOfTheCoordinatorsServerLeavesTheWorkersAlone) {
  Server clone;
  back_up_into(clone);
  clone.start();
  clone.connect().execute(sql("DROP DATABASE shop"));
  EXPECT_EQ(contents_of("shop"), "shop|20");
}

TEST_F(WholeDatabases, ACopyOfAServerThatIsDownDropsOnlyWhatItHasTakenOver) {
  admin.execute(copy_shop());
  Server clone;
  back_up_into(clone);
  head().stop();
  clone.start();
  pq::Connection copy = clone.connect();
  EXPECT_THAT(error_of(copy, sql("ALTER DATABASE shop RENAME TO old")).hint(),
              HasSubstr("update_node"));
  copy.execute(sql("DROP DATABASE shop"));
  EXPECT_THAT(clone.log(), HasSubstr("database \"shop\" stays on node 2"));

  clone.connect("next").execute(
      sql("SELECT cleave.update_node(1, '127.0.0.1', {})", servers[1].port()));
  copy.execute(sql("DROP DATABASE next"));
  EXPECT_EQ(held_by(1), "shop");
  EXPECT_EQ(held_by(2), "next shop");
  clone.stop();
  head().start();
  EXPECT_EQ(contents_of("shop"), "shop|20");
  head().connect().execute(sql("DROP DATABASE shop"));
  EXPECT_EQ(held_by(1), "");
}

// The state of a cluster that a release without the directory has made.
TEST_F(WholeDatabases, AServerListsItsClustersWhenItStarts) {
  admin.execute(sql("DELETE FROM pg_shseclabel"));
  EXPECT_EQ(contents_of("shop"), "shop|20");
  head().restart();
  admin = head().connect();
  wait_until(admin, sql("SELECT count(*) = 3 FROM pg_shseclabel"));
  admin.execute(sql("ALTER DATABASE shop ALLOW_CONNECTIONS false"));
  admin.execute(sql("ALTER DATABASE shop RENAME TO store"));
  admin.execute(sql("ALTER DATABASE store ALLOW_CONNECTIONS true"));
  expect_everywhere("store");
  EXPECT_EQ(contents_of("store"), "shop|20");
  wait_until(admin, sql("SELECT count(*) = 1 FROM pg_stat_activity"
                        " WHERE backend_type = 'cleave maintenance'"));
  EXPECT_THAT(output_of({"pg_dumpall", "--schema-only", "--dbname", head().conninfo()}),
              testing::Not(HasSubstr("SECURITY LABEL")));
}

}  // namespace
}  // namespace cleave::test
