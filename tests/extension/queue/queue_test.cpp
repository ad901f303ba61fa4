// Inserts that are stored on the coordinator and delivered later.

#include <gmock/gmock.h>

#include "extension/capture/cluster_slots.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class InsertQueue : public ClusterTest {
 protected:
  explicit InsertQueue(const ClusterOptions& options = {}) : ClusterTest(options) {
    db.execute(
        sql("CREATE TABLE t (id int, v text, n int DEFAULT 7); CREATE TABLE oracle (LIKE t "
            "INCLUDING ALL)"));
    run(db, distribute("t", "id", 4));
    db.execute(sql("SET cleave.async_insert = on"));
  }

  void insert(int first, int last) {
    for (const Identifier& table : {Identifier{"t"}, Identifier{"oracle"}}) {
      db.execute(sql("INSERT INTO {} (id, v) SELECT g, g FROM generate_series({}, {}) g", table,
                     first, last));
    }
  }

  std::string pending() {
    return text_of(db, sql("SELECT coalesce(sum(rows), 0), coalesce(sum(broken_batches), 0) FROM "
                           "cleave.distribution_queue"));
  }

  void expect_delivered() {
    db.execute(sql("SELECT cleave.flush()"));
    EXPECT_EQ(pending(), "0|0");
    EXPECT_EQ(text_of(db, sql("(TABLE t EXCEPT ALL TABLE oracle) UNION ALL (TABLE oracle EXCEPT "
                              "ALL TABLE t) LIMIT 5")),
              "");
  }
};

TEST_F(InsertQueue, CommitsWithItsTransactionAndReachesChangeCapture) {
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE t; ALTER TABLE t REPLICA IDENTITY FULL"));
  std::vector<pq::Connection> nodes = cdc::connect_to_each(cluster, 2);
  const cdc::ClusterSlot slot(nodes, cdc::pgoutput());
  db.execute(sql("BEGIN"));
  insert(1, 10);
  db.execute(sql("SAVEPOINT s; INSERT INTO t VALUES (0); ROLLBACK TO s"));
  EXPECT_EQ(pending(), "10|0");
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "0");
  EXPECT_EQ(error_of(db, sql("SAVEPOINT s; SELECT cleave.flush()")).state(),
            sqlstate::kActiveTransaction);
  db.execute(sql("ROLLBACK TO s; COMMIT; BEGIN; INSERT INTO t VALUES (0); ROLLBACK"));
  db.execute(
      sql("BEGIN; INSERT INTO oracle VALUES (11), (12); COPY t (id) FROM PROGRAM 'echo 11'"));
  EXPECT_EQ(text_of(db, sql("INSERT INTO t VALUES (12) RETURNING n")), "7");
  EXPECT_EQ(text_of(db, sql("SELECT id FROM t WHERE id > 10")), "12");
  db.execute(sql("COMMIT"));
  expect_delivered();
  EXPECT_EQ(slot.drain().size(), 12U);
}

// Such a batch is left by cleave 0.1, which let DDL pass.
TEST_F(InsertQueue, ConvertsABatchFromBeforeItsTableChanged) {
  db.execute(sql("BEGIN"));
  insert(1, 20);
  db.execute(sql(
      R"(CREATE TEMP TABLE kept AS TABLE cleave_internal.batch; DELETE FROM cleave_internal.batch;
                    CREATE TEMP TABLE totals AS TABLE cleave_internal.queue_total; DELETE FROM cleave_internal.queue_total)"));
  for (const Identifier& table : {Identifier{"t"}, Identifier{"oracle"}}) {
    db.execute(
        sql("ALTER TABLE {} DROP n, ADD n text DEFAULT 'new', ALTER v TYPE bigint USING v::bigint;"
            " ALTER TABLE {} RENAME v TO w",
            table, table));
  }
  db.execute(sql(R"(INSERT INTO cleave_internal.batch TABLE kept;
                    INSERT INTO cleave_internal.queue_total TABLE totals)"));
  EXPECT_EQ(pending(), "20|0");
  db.execute(sql("SELECT undistribute_table('t'); COMMIT"));
  expect_delivered();
}

TEST_F(InsertQueue, SetsAsideWhatIsRefusedOrDamagedAndDeliversTheRest) {
  db.execute(sql("ALTER TABLE t ADD PRIMARY KEY (id); CREATE ROLE queue_outsider LOGIN; BEGIN"));
  insert(1, 10);
  db.execute(sql("INSERT INTO t VALUES (1, 'twin'); INSERT INTO t VALUES (50, 'damaged')"));
  db.execute(
      sql("UPDATE cleave_internal.batch SET body = body || 'x' WHERE batch_id = "
          "(SELECT max(batch_id) FROM cleave_internal.batch)"));
  insert(11, 20);
  db.execute(sql("COMMIT"));
  EXPECT_THAT(error_of(db, sql("SELECT cleave.flush('t')")).message(), HasSubstr("duplicate key"));
  EXPECT_EQ(pending(), "0|2");
  const auto broken =
      db.values<std::int64_t>(sql("SELECT batch_id FROM cleave.broken_batches ORDER BY 1"));
  EXPECT_THAT(
      text_of(db, sql("SELECT error FROM cleave.broken_batches WHERE batch_id = {}", broken.at(1))),
      HasSubstr("checksum"));
  EXPECT_EQ(text_of(db, sql("SELECT cleave.batch_rows({})", broken[0])),
            R"({"n": 7, "v": "twin", "id": 1})");

  pq::Connection outsider = cluster.connect("queue_outsider");
  EXPECT_EQ(text_of(outsider, sql("SELECT (SELECT count(*) FROM cleave.broken_batches), count(*) "
                                  "FROM cleave.distribution_queue")),
            "0|0");
  for (const Sql& function : {sql("batch_rows"), sql("retry_batch"), sql("discard_batch")}) {
    EXPECT_EQ(error_of(outsider, sql("SELECT cleave.{}({})", function, broken[0])).state(),
              sqlstate::kInsufficientPrivilege);
  }
  db.execute(sql("DELETE FROM t WHERE id = 1; UPDATE oracle SET v = 'twin' WHERE id = 1"));
  db.execute(sql("SELECT cleave.retry_batch({}), cleave.discard_batch({})", broken[0], broken[1]));
  expect_delivered();
}

TEST_F(InsertQueue, LeavesTriggersToTheDirectWay) {
  db.execute(sql(
      R"(CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := NEW.n + 1; RETURN NEW; END';
                    CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION bump(); INSERT INTO t VALUES (2))"));
  EXPECT_EQ(text_of(db, sql("SELECT n FROM t")), "8");
}

TEST_F(InsertQueue, IsPassedByTheCopierAndLeavesTheSessionAsItWas) {
  db.execute(sql("ALTER DATABASE {} SET cleave.async_insert = on", Identifier{database.name()}));
  db.execute(sql("INSERT INTO oracle SELECT generate_series(1, 50)"));
  output_of({"cleave", "copy", "--from", database.conninfo(), "--to", database.conninfo(),
             "--table", "oracle=t"});
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM cleave_internal.queue_total")), "0");
  db.execute(sql("SET cleave.fsync_after_insert = off; CREATE SEQUENCE s; SELECT nextval('s')"));
  db.execute(sql("BEGIN; SET synchronous_commit = on; INSERT INTO t VALUES (0); COMMIT"));
  EXPECT_EQ(text_of(db, sql("SELECT current_setting('synchronous_commit'), lastval()")), "on|1");
}

TEST_F(InsertQueue, IsCountedWithoutReadingItsBatches) {
  db.execute(sql("BEGIN"));
  db.execute(sql("DO $$ BEGIN FOR g IN 1..2000 LOOP INSERT INTO t VALUES (g); END LOOP; END $$"));
  const Sql scans = sql(R"(SELECT seq_scan, idx_scan FROM pg_stat_xact_all_tables
                           WHERE relid = 'cleave_internal.batch'::regclass)");
  const std::string before = text_of(db, scans);
  EXPECT_EQ(text_of(db, sql("SELECT sum(batches) FROM cleave.distribution_queue")), "2000");
  EXPECT_EQ(text_of(db, scans), before);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM cleave_internal.queue_total")), "2");
  EXPECT_LT(db.value<int>(sql(R"(SELECT idx_scan FROM pg_stat_xact_all_tables
                                 WHERE relid = 'cleave_internal.queue_total'::regclass)")),
            10);
}

TEST_F(InsertQueue, KeepsItsTotalsThroughRollbacksAndRewrites) {
  for (int round = 0; round < 3; ++round) {
    db.execute(sql("BEGIN"));
    for (int row = 0; row < 50; ++row) insert(row, row);
    db.execute(sql("SAVEPOINT s"));
    insert(1, 20);
    db.execute(sql("ROLLBACK TO s"));
    insert(1, 20);
    EXPECT_EQ(pending(), "70|0");
    db.execute(sql("COMMIT"));
    expect_delivered();
    db.execute(sql("VACUUM FULL cleave_internal.queue_total"));
  }
}

class InsertQueueOnOwnServers : public InsertQueue {
 protected:
  InsertQueueOnOwnServers() : InsertQueue({.own_servers = ServerOptions{}}) {}
};

TEST_F(InsertQueueOnOwnServers, TakesRowsForANodeThatIsDownUpToItsLimits) {
  cluster.node(2).server().stop();
  insert(1, 100);
  wait_until(db, sql("SELECT array_agg(node_id) = ARRAY[2] AND min(error_count) > 0 FROM "
                     "cleave.distribution_queue"));
  EXPECT_THAT(error_of(db, sql("SELECT cleave.flush()")).message(),
              HasSubstr("cannot connect to node 2"));
  EXPECT_THAT(output_of({"cleave", "status", database.conninfo()}), HasSubstr("t for node 2"));
  const Sql more = sql("INSERT INTO t SELECT generate_series(1, 10)");
  db.execute(sql("SET cleave.bytes_to_throw_insert = 100"));
  EXPECT_THAT(error_of(db, more).message(),
              HasSubstr("pending, and cleave.bytes_to_throw_insert is 100"));
  db.execute(
      sql("RESET cleave.bytes_to_throw_insert; SET cleave.bytes_to_delay_insert = 100; SET "
          "cleave.max_delay_to_insert = 0"));
  EXPECT_THAT(error_of(db, more).message(), HasSubstr("cleave.bytes_to_delay_insert is 100"));
  db.execute(sql("RESET cleave.max_delay_to_insert"));
  db.send(more);
  pq::Connection observer = cluster.connect();
  wait_until(observer, sql("SELECT delayed_ms > 0 FROM cleave.stat_inserts"));
  observer.execute(sql("SELECT pg_cancel_backend({})", db.backend()));
  EXPECT_EQ(error_of([&] { db.finish(); }).state(), sqlstate::kCancelled);
  EXPECT_EQ(text_of(db, sql("SELECT delayed_inserts, rejected_inserts FROM cleave.stat_inserts")),
            "2|2");

  db.execute(sql("UPDATE cleave_internal.queue_total SET batches = 0"));
  database.server().restart();
  db = cluster.connect();
  wait_until("the totals are recounted", [&] {
    return database.log().find("recounted the insert queue") != std::string::npos;
  });
  cluster.node(2).server().start();
  expect_delivered();
}

TEST_F(InsertQueueOnOwnServers, SharesOneBackgroundWorkerBetweenItsSenders) {
  // PostgreSQL's launcher, cleave's and the maintenance worker take one each.
  db.execute(sql("ALTER SYSTEM SET max_worker_processes = 4"));
  database.server().restart();
  db = cluster.connect();
  db.execute(sql("SET cleave.async_insert = on"));
  cluster.node(1).server().stop();
  insert(1, 100);
  wait_until(db, sql("SELECT array_agg(node_id) = ARRAY[1] FROM cleave.distribution_queue"));
  cluster.node(1).server().start();
  insert(101, 200);
  wait_until("both queues are delivered", [&] { return pending() == "0|0"; });
  expect_delivered();
}

TEST_F(InsertQueueOnOwnServers, DeliversEachRowOnceThroughCrashesAndReshapes) {
  for (int round = 0; round < 6; ++round) {
    for (int batch = 0; batch < 20; ++batch) insert(1, 500);
    if (round == 2) run(db, split_first_shard_across("t"));
    if (round == 4) run(db, move_first_shard("t", 0));
    insert(1, 20'000);
    Server& victim = cluster.node(round % 3).server();
    victim.crash();
    victim.start();
    db = cluster.connect();
    db.execute(sql("SET cleave.async_insert = on"));
  }
  expect_delivered();
}

}  // namespace
}  // namespace cleave::test
