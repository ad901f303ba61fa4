// Two databases with cleave on one server, whose workers are the same servers too.

#include "extension/capture/cluster_slots.h"
#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

class TwoDatabases : public ClusterTest {
 protected:
  void on_both(const Sql& statement) {
    db.send(statement);
    other.send(statement);
    EXPECT_EQ(text_of(db.finish()), text_of(other.finish())) << statement.text();
  }

  std::optional<Cluster> second{std::in_place};
  pq::Connection other = second->connect();
};

TEST_F(TwoDatabases, RunJobsWithTheSameIdsAtOnce) {
  constexpr std::int64_t kRows = 1000;
  db.execute(sql("CREATE ROLE shared_owner"));
  create_orders(db, kRows);
  create_orders(other, kRows + 1);
  on_both(sql("ALTER TABLE orders OWNER TO shared_owner"));
  WriteLoad ours(database.address(), {.rows = kRows, .writers = 2, .writes_per_second = 150});
  WriteLoad theirs(second->coordinator().address(),
                   {.rows = kRows + 1, .writers = 2, .writes_per_second = 150, .seed = 2});
  on_both(distribute("orders", "id", 2).call());
  on_both(split_first_shard_across("orders").call());

  const JobId job = run_until_ready(db, move_first_shard("orders", 0));
  ASSERT_EQ(run_until_ready(other, move_first_shard("orders", 0)), job);
  other.execute(sql("SELECT cleave.cancel({})", job));
  ours.wait_for_writes(20);
  EXPECT_EQ(text_of(db, sql("SELECT state, retries FROM cleave.jobs WHERE job_id = {}", job)),
            "ready|0");
  cut_over(db, job);

  EXPECT_EQ(ours.stop().first_failure, "");
  EXPECT_EQ(theirs.stop().first_failure, "");
  EXPECT_EQ(ours.wrong_rows(db), 0);
  EXPECT_EQ(theirs.wrong_rows(other), 0);
  EXPECT_EQ(leftovers_in(db) + leftovers_in(other), "");
}

TEST_F(TwoDatabases, TakeTurnsToChangeARoleOnAWorker) {
  // The workers have both roles already, and lack only the membership.
  const Sql roles = sql("CREATE ROLE shared_owner; CREATE ROLE shared_group");
  for (int id = 0; id <= 2; ++id) cluster.node(id).connect().execute(roles);
  db.execute(sql("GRANT shared_group TO shared_owner"));
  on_both(sql("CREATE TABLE t (id int); ALTER TABLE t OWNER TO shared_owner"));
  const Sql call = sql("SELECT create_distributed_table('t', 'id', shard_count => 2)");
  db.execute(sql("BEGIN; {}", call));
  other.send(sql("BEGIN; {}; COMMIT", call));
  pq::Connection observer = cluster.connect();
  pq::Connection node = worker(1);
  const Sql waits = sql("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted");
  wait_until("the second waits",
             [&] { return observer.value<bool>(waits) || node.value<bool>(waits); });
  db.execute(sql("COMMIT"));
  other.finish();
  on_both(sql("SET ROLE shared_owner; INSERT INTO t VALUES (1), (2), (3); SELECT count(*) FROM t"));
}

TEST_F(TwoDatabases, HaveTheirOwnQueuesChangeStreamsAndPreparedTransactions) {
  on_both(sql(R"(CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR TABLE t;
                 SELECT create_distributed_table('t', 'id', shard_count => 2))"));
  std::vector<pq::Connection> our_nodes = cdc::connect_to_each(cluster, 2);
  std::vector<pq::Connection> their_nodes = cdc::connect_to_each(*second, 2);
  const cdc::ClusterSlot ours(our_nodes, cdc::pgoutput());
  const cdc::ClusterSlot theirs(their_nodes, cdc::pgoutput());

  db.execute(sql("INSERT INTO t SELECT generate_series(1, 10)"));
  on_both(sql("SET cleave.async_insert = on; INSERT INTO t SELECT generate_series(11, 30)"));
  on_both(sql("SELECT cleave.flush()"));
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "30");
  EXPECT_EQ(text_of(other, sql("SELECT count(*) FROM t")), "20");

  // The other database's maintenance has no record of this cutover, and must leave it alone. It
  // has had its chance once it has rolled back a later transaction of its own.
  db.execute(sql("SELECT cleave_internal.stop_at('swap_prepared')"));
  const auto job = db.value<JobId>(move_first_shard("t", 0).call_in_background());
  wait_until(db, sql("SELECT cleave_internal.stopped_process() > 0"));
  their_nodes[1].execute(sql("BEGIN; PREPARE TRANSACTION 'cleave_1_1_00'"));
  wait_until(their_nodes[1],
             sql("SELECT array_agg(database) = ARRAY[{}::name] FROM pg_prepared_xacts",
                 Text{database.name()}));
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  EXPECT_EQ(wait_for(db, job), "done");

  // Our slots are not read meanwhile, and hold up no stream of theirs.
  run(other, move_first_shard("t", 0));
  on_both(sql("DELETE FROM t"));
  EXPECT_EQ(theirs.drain().size(), 40U);
  EXPECT_EQ(ours.drain().size(), 60U);
}

TEST_F(TwoDatabases, OneIsDroppedWhileTheOtherHasAJob) {
  on_both(sql("CREATE TABLE t AS SELECT generate_series(1, 100) AS id"));
  on_both(distribute("t", "id", 2).call());
  const JobId job = run_until_ready(db, split_first_shard("t"));
  // The row stays queued.
  std::array blockers{second->node(1).connect(), second->node(2).connect()};
  for (pq::Connection& blocker : blockers) blocker.execute(sql("BEGIN; LOCK t IN SHARE MODE"));
  other.execute(sql("SET cleave.async_insert = on; INSERT INTO t VALUES (0)"));
  EXPECT_EQ(text_of(other, sql("SELECT count(*) FROM cleave.distribution_queue")), "1");
  const Text name{second->coordinator().name()};
  second.reset();
  const Sql is_gone = sql("SELECT count(*) = 0 FROM pg_database WHERE datname = {}", name);
  for (int node = 0; node <= 2; ++node) {
    EXPECT_TRUE(cluster.node(node).connect().value<bool>(is_gone));
  }
  db.execute(sql("INSERT INTO t VALUES (0)"));
  cut_over(db, job);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "101");
}

}  // namespace
}  // namespace cleave::test
