// A promoted standby takes the place of a worker or of the coordinator.

#include <gmock/gmock.h>

#include "extension/capture/slot.h"
#include "extension/reshard/job_control.h"
#include "extension/upkeep/copies.h"
#include "extension/upkeep/shop.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Failover : public ClusterTest {
 protected:
  Failover() : ClusterTest({.own_servers = ServerOptions{}}) {
    create_shop(db);
    db.execute(sql("CREATE TABLE solo AS SELECT 0 AS id, 0 AS n"));
    db.execute(
        sql("BEGIN; SELECT create_distributed_table('solo', 'id', shard_count => 1); COMMIT"));
  }

  Server& server(int node) { return cluster.node(node).server(); }
  void put_solo_on(int node) {
    if (db.value<int>(
            sql("SELECT node_id FROM cleave.shards WHERE table_name = 'solo'::regclass")) != node) {
      run(db, move_first_shard("solo", node));
    }
  }

  static Sql update_node(int node, const Server& to, bool force = false) {
    return sql("SELECT cleave.update_node({}, '127.0.0.1', {}, force => {})", node, to.port(),
               force);
  }

  // From here on, commits there are on disk and then wait for a standby that never comes.
  void stall(int node) {
    pq::Connection admin = worker(node);
    admin.execute(sql("ALTER SYSTEM SET synchronous_standby_names = absent"));
    admin.execute(sql("SELECT pg_reload_conf()"));
    wait_until(admin, sql("SELECT current_setting('synchronous_standby_names') <> ''"));
    admin.execute(sql("CHECKPOINT"));
  }
  // Not the queue's sender, which commits a fault whenever it gives up on a lock.
  void wait_until_stalled(int node, int commits = 1) {
    pq::Connection observer = worker(node);
    wait_until(observer,
               sql("SELECT count(*) = {} FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
                   " AND backend_type = 'client backend'",
                   commits));
  }

  static void wait_until_none_is_prepared(const Server& node) {
    pq::Connection observer = node.connect();
    wait_until(observer, sql("SELECT count(*) = 0 FROM pg_prepared_xacts"));
  }
};

TEST_F(Failover, OfAWorkerIsFollowedBySessionsSendersAndHolds) {
  put_solo_on(1);
  const std::string slot = cdc::create_slot(db, cdc::wal2json());
  db.execute(sql("SELECT cleave.spread_slot({})", Text{slot}));
  db.execute(sql("UPDATE solo SET n = 1"));
  put_solo_on(2);
  ASSERT_EQ(text_of(db, sql("SELECT node_id, awaited_node_id FROM cleave.held_slots")), "2|1");
  pq::Connection open_session = cluster.connect();
  open_session.execute(trade(1));

  const Standby standby(server(1));
  EXPECT_THAT(error_of(db, update_node(1, standby)).detail(), HasSubstr("It is a standby"));
  standby.catch_up();
  standby.promote();
  EXPECT_THAT(error_of(db, update_node(1, standby)).detail(), HasSubstr("still runs as that node"));
  EXPECT_THAT(error_of(db, update_node(2, standby)).detail(), HasSubstr("It is not node 2"));
  server(1).crash();
  for (int batch = 0; batch < 20; ++batch) queue_events(db, 3);

  db.execute(update_node(1, standby));
  EXPECT_THAT(database.log(), HasSubstr(fmt::format("lacks slot \"{}\"", slot)));
  open_session.execute(trade(2));
  db.execute(sql("SELECT cleave.flush()"));
  EXPECT_EQ(differences_in_shop(db), "");
  wait_until(db, sql("SELECT count(*) = 0 FROM cleave.held_slots"));
}

TEST_F(Failover, OfAWorkerMakesTheJobsThatReadOrFillItStartOver) {
  put_solo_on(2);
  Standby standby(server(1));
  const auto shard = db.value<ShardId>(sql(
      "SELECT shard_id FROM cleave.shards WHERE (table_name, node_id) = ('orders'::regclass, 1)"));
  const JobId reads = run_until_ready(db, split(shard));
  const JobId fills = run_until_ready(db, move_first_shard("solo", 1));
  db.execute(trade(1));
  standby.catch_up();
  standby.stop();
  // The job applies this on the old primary alone, and its slot on node 2 is unharmed.
  db.execute(sql("UPDATE solo SET n = 1"));
  EXPECT_EQ(text_of(db, sql("SELECT * FROM cleave.verify({})", fills)), "");
  server(1).crash();
  standby.start();
  standby.promote();

  db.execute(update_node(1, standby));
  db.execute(trade(2));
  for (const JobId job : {reads, fills}) cut_over(db, job);
  EXPECT_EQ(text_of(db, sql("TABLE solo")), "0|1");
  EXPECT_EQ(differences_in_shop(db), "");
  EXPECT_EQ(text_of(standby.connect().query(sql("TABLE pg_replication_slots"))), "");
}

TEST_F(Failover, OfAWorkerCompletesADecidedCutoverAndRefusesAStandbyFromBeforeIt) {
  put_solo_on(2);
  Standby stale(server(1));
  stale.stop();
  const Standby standby(server(1));
  db.execute(sql("SELECT cleave_internal.stop_at('swap_decided')"));
  const auto job = db.value<JobId>(move_first_shard("solo", 1).call_in_background());
  wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
  standby.catch_up();
  server(1).crash();
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  wait_until_none_is_prepared(server(2));

  stale.start();
  stale.promote();
  EXPECT_THAT(error_of(db, update_node(1, stale)).detail(),
              testing::ContainsRegex("lacks shard [0-9]+ of public.solo"));
  db.execute(sql("BEGIN; {}; ROLLBACK", update_node(1, stale, /*force=*/true)));
  EXPECT_THAT(database.log(), HasSubstr("has lost rows"));

  standby.promote();
  db.execute(update_node(1, standby));
  EXPECT_EQ(wait_for(db, job), "done");
  EXPECT_EQ(text_of(db, sql("TABLE solo")), "0|0");
}

TEST_F(Failover, OfTheCoordinatorSettlesTransactionsAndGoesOnWithJobsAndTheQueue) {
  put_solo_on(2);
  const JobId job = run_until_ready(db, move_first_shard("solo", 1));
  Standby standby(server(0));
  std::array blockers{worker(1), worker(2)};
  for (pq::Connection& blocker : blockers) blocker.execute(sql("BEGIN; LOCK events IN SHARE MODE"));
  queue_events(db, 10);
  standby.catch_up();

  pq::Connection reader = standby.connect();
  EXPECT_EQ(text_of(reader, sql("SELECT count(*) FROM countries")), "5");
  EXPECT_EQ(text_of(reader, sql("SELECT count(*) FROM orders")), "300");
  EXPECT_THAT(error_of(reader, sql("UPDATE solo SET n = 9")).message(), HasSubstr("read-only"));

  // The standby has the decision of the first, and nothing of the others.
  stall(0);
  pq::Connection first = cluster.connect();
  first.send(trade(1));
  wait_until_stalled(0);
  standby.catch_up();
  standby.stop();
  db.execute(sql("SET synchronous_commit = local"));
  db.execute(sql("UPDATE solo SET n = 1"));
  db.execute(sql("INSERT INTO solo VALUES (1, 1)"));
  db.execute(sql("RESET synchronous_commit"));
  EXPECT_EQ(text_of(db, sql("SELECT * FROM cleave.verify({})", job)), "");
  pq::Connection second = cluster.connect();
  second.send(trade(2));
  wait_until_stalled(0, 2);
  // A cutover between nodes waits for the standby too, or the sources would go without its knowing.
  db.send(sql("SELECT cleave.cutover({})", job));
  wait_until_stalled(0, 3);
  server(0).crash();
  for (pq::Connection& blocker : blockers) blocker.execute(sql("COMMIT"));

  standby.start();
  standby.promote();
  db = standby.connect();
  db.execute(sql("SELECT cleave.take_over()"));
  cut_over(db, job);
  db.execute(sql("SELECT cleave.flush()"));
  for (const int node : {1, 2}) wait_until_none_is_prepared(server(node));
  EXPECT_EQ(text_of(db, sql("SELECT id FROM customers WHERE id > 1000")), "1001");
  EXPECT_EQ(text_of(db, sql("TABLE solo ORDER BY id")), "0|1\n1|1");
  EXPECT_EQ(differences_in_shop(db), "");
}

// A shutdown ends a commit's wait for the standby, and so does a cancel.
TEST_F(Failover, OfTheCoordinatorUndoesEverywhereWhatItsStandbyNeverGot) {
  put_solo_on(2);
  db.execute(sql("ALTER SYSTEM SET synchronous_commit = local"));
  db.execute(sql("SELECT pg_reload_conf()"));
  const JobId job = run_until_ready(db, move_first_shard("solo", 0));
  Standby standby(server(0));
  standby.catch_up();
  standby.stop();
  stall(0);

  pq::Connection client = cluster.connect();
  client.execute(sql("SET synchronous_commit = on"));
  client.send(trade(1));
  wait_until_stalled(0);
  db.execute(sql("SELECT pg_cancel_backend({})", client.backend()));
  client.finish();
  db.send(sql("SELECT cleave.cutover({})", job));
  wait_until_stalled(0);
  server(0).stop();

  standby.start();
  standby.promote();
  db = standby.connect();
  for (const int node : {1, 2}) db.execute(update_node(node, server(node)));
  cut_over(db, job);
  for (const int node : {1, 2}) wait_until_none_is_prepared(server(node));
  EXPECT_EQ(text_of(db, sql("TABLE solo")), "0|0");
  EXPECT_EQ(differences_in_shop(db), "");
}

TEST_F(Failover, IsNotNeededForACancelledCommitToCompleteOnceTheStandbyIsBack) {
  Standby standby(server(0));
  standby.stop();
  stall(0);
  pq::Connection client = cluster.connect();
  client.send(trade(1));
  wait_until_stalled(0);
  db.execute(sql("SELECT pg_cancel_backend({})", client.backend()));
  client.finish();
  EXPECT_THAT(database.log(), HasSubstr("stays prepared on its workers"));
  // It commits what is decided, and so has to wait too.
  client.send(update_node(1, server(1)));
  pq::Connection first = worker(1);
  wait_until(first,
             sql("SELECT true FROM pg_stat_activity WHERE application_name = 'cleave admission'"
                 " AND state = 'idle' AND query ~ 'pg_prepared_xacts'"));
  EXPECT_EQ(first.value<int>(sql("SELECT count(*) FROM pg_prepared_xacts")), 1);

  db.execute(sql("ALTER SYSTEM SET synchronous_standby_names = '*'"));
  db.execute(sql("SELECT pg_reload_conf()"));
  standby.start();
  client.finish();
  for (const int node : {1, 2}) wait_until_none_is_prepared(server(node));
  EXPECT_EQ(text_of(db, sql("SELECT id FROM customers WHERE id > 1000")), "1001");
  EXPECT_EQ(differences_in_shop(db), "");
}

TEST(HotStandby, OfASingleServerReadsEveryRowAcrossACutoverOrFails) {
  const Server primary;
  pq::Connection db = primary.connect();
  db.execute(sql("CREATE EXTENSION cleave; CREATE TABLE t AS SELECT generate_series(1, 100) id"));
  const Standby standby(primary);
  pq::Connection reader = standby.connect();
  for (const Reshape& reshape : {distribute("t", "id", 2), split_first_shard("t")}) {
    reader.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"));
    run(db, reshape);
    standby.catch_up();
    EXPECT_THAT(error_of(reader, sql("TABLE t")).message(), HasSubstr("concurrent reshape"));
    EXPECT_EQ(text_of(reader, sql("ROLLBACK; SELECT count(*), sum(id) FROM t")), "100|5050");
  }
}

}  // namespace
}  // namespace cleave::test
