// Jobs that take shards to, between and from workers.

#include <gmock/gmock.h>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/process.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class AcrossNodes : public ClusterTest {
 protected:
  explicit AcrossNodes(const ClusterOptions& options = {}) : ClusterTest(options) {}

  // The node of each shard, in the order of the slices.
  std::string nodes_of(const std::string& table) {
    return db.value<std::string>(
        sql("SELECT coalesce(string_agg(node_id::text, ' ' ORDER BY modulus, remainder), '') "
            "FROM cleave.shards WHERE table_name = {}::regclass",
            Text{table}));
  }

  std::string tables_on(int node) {
    pq::Connection session = worker(node);
    return sorted_text_of(session, sql("SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') "
                                       "AND relnamespace = 'public'::regnamespace"));
  }

  void expect_nothing_left() {
    for (int node = 0; node <= 2; ++node) {
      pq::Connection session = cluster.node(node).connect();
      EXPECT_EQ(leftovers_in(session), "") << "node " << node;
      wait_until(session, sql("SELECT NOT EXISTS (SELECT FROM pg_prepared_xacts WHERE database = "
                              "current_database())"));
    }
  }
};

TEST_F(AcrossNodes, ColocatedShardsMoveTogetherKeepTheirIdsAndLeaveNothingBehind) {
  db.execute(
      sql("CREATE TABLE a (id int PRIMARY KEY) WITH (fillfactor = 70);"
          "CREATE TABLE b (id int REFERENCES a);"
          "INSERT INTO a SELECT generate_series(1, 100); INSERT INTO b TABLE a"));
  run(db, distribute("a", "id", 2));
  run(db, distribute_with("b", "id", "a"));
  EXPECT_EQ(nodes_of("a"), "1 2");
  const Sql shards = sql("SELECT shard_id, shard_name FROM cleave.shards ORDER BY 1");
  const std::string before = text_of(db, shards);

  run(db, move_first_shard("a", 2));
  EXPECT_EQ(nodes_of("a") + ", " + nodes_of("b"), "2 2, 2 2");
  EXPECT_EQ(text_of(db, shards), before);
  EXPECT_EQ(tables_on(1), "");
  pq::Connection second = worker(2);
  EXPECT_EQ(
      text_of(second,
              sql("SELECT count(*), min(reloptions) FROM a JOIN pg_class c ON c.oid = a.tableoid")),
      "100|{fillfactor=70}");
  EXPECT_EQ(error_of(db, sql("DELETE FROM a")).state(), SqlState{"23503"});
  EXPECT_EQ(error_of(db, sql("INSERT INTO b VALUES (0)")).state(), SqlState{"23503"});
  EXPECT_EQ(text_of(db, sql("SELECT bool_and(size > 0) FROM cleave.shards")), "t");

  run(db, move_first_shard("b", 0));
  EXPECT_EQ(nodes_of("a"), "0 2");
  db.execute(sql("SELECT undistribute_table('a', cascade_via_foreign_keys => true)"));
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM a JOIN b USING (id)")), "100");
  EXPECT_EQ(tables_on(2), "");
  expect_nothing_left();
}

TEST_F(AcrossNodes, ACancelledJobOrRolledBackMigrationLeavesTheWorkersAsTheyWere) {
  db.execute(sql("CREATE TABLE t AS SELECT generate_series(1, 100) AS id"));
  db.execute(sql("BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); ROLLBACK"));
  db.execute(sql("SELECT cleave.cancel({})", run_until_ready(db, distribute("t", "id", 2))));
  EXPECT_EQ(tables_on(1) + tables_on(2), "");

  run(db, distribute("t", "id", 1));
  pq::Connection first = worker(1);
  const std::string objects = objects_in(first);
  db.execute(sql("SELECT cleave.cancel({})", run_until_ready(db, move_first_shard("t", 2))));
  EXPECT_EQ(objects_in(first), objects);
  EXPECT_EQ(tables_on(2), "");
  EXPECT_THAT(error_of(db, move_first_shard("t", 9).call()).message(), HasSubstr("node 9"));
  expect_nothing_left();
}

TEST_F(AcrossNodes, APublishedTableStaysOffNodesThatNoSubscriberReads) {
  db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t"));
  db.execute(sql("SELECT pg_create_logical_replication_slot('reader', 'pgoutput')"));
  EXPECT_THAT(error_of(db, distribute("t", "id", 1).call()).detail(),
              HasSubstr("Node 1 has no replication slot"));

  pq::Connection first = worker(1);
  first.execute(sql("SELECT pg_create_logical_replication_slot('reader', 'pgoutput')"));
  run(db, distribute("t", "id", 1));
  EXPECT_EQ(error_of(db, move_first_shard("t", 2).call()).state(), sqlstate::kWrongState);
  db.execute(sql("SET cleave.require_slots = off"));
  run(db, move_first_shard("t", 2));
  EXPECT_EQ(nodes_of("t"), "2");
  for (Session* session : {&db, &first})
    session->execute(sql("SELECT pg_drop_replication_slot('reader')"));
}

TEST_F(AcrossNodes, TheLastChangesAreAppliedWhileTheTableIsLocked) {
  db.execute(sql("CREATE TABLE t AS SELECT 1 AS id; SET cleave.cutover_lock_timeout = '1min'"));
  db.execute(sql("ALTER DATABASE {} SET deadlock_timeout = '10min'", Identifier{database.name()}));
  const JobId job = run_until_ready(db, distribute("t", "id", 2));
  pq::Connection writer = cluster.connect();
  pq::Connection observer = cluster.connect();
  writer.execute(sql("BEGIN; UPDATE t SET id = 2"));
  db.send(sql("SELECT cleave.cutover({})", job));
  wait_until(
      observer,
      sql("SELECT count(*) > 0 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted"));
  writer.execute(sql("COMMIT"));
  db.finish();
  EXPECT_EQ(wait_for(db, job), "done");
  EXPECT_EQ(text_of(db, sql("TABLE t")), "2");
  EXPECT_THAT(database.log(), testing::Not(HasSubstr("the last changes took too long")));
}

TEST_F(AcrossNodes, NoWriteIsLostWhileATableGoesThroughEveryReshape) {
  constexpr std::int64_t kRows = 20'000;
  create_orders(db, kRows);
  WriteLoad load(database.address(), {.rows = kRows, .writers = 2, .writes_per_second = 300});
  for (const Reshape& reshape : {distribute("orders", "id", 2), split_first_shard_across("orders"),
                                 move_first_shard("orders", 1), change_shard_count("orders", 3),
                                 merge_all_shards("orders"), undistribute("orders")}) {
    load.wait_for_writes(50);
    run(db, reshape);
  }
  EXPECT_EQ(load.stop().first_failure, "");
  EXPECT_EQ(load.wrong_rows(db), 0);
  expect_nothing_left();
}

class Pgbench : public AcrossNodes {
 protected:
  Pgbench() : AcrossNodes({.workers = 2, .added = 1}) {}
};

TEST_F(Pgbench, FailsNoTransactionAndBalancesWhileItsTablesAreReshaped) {
  output_of({"pgbench", "--initialize", "--quiet", database.conninfo()});
  std::atomic<bool> finished = false;
  std::jthread load([&] {
    while (!finished) {
      const Outcome round = Program({"pgbench", "--no-vacuum", "--client=3", "--rate=100",
                                     "--time=2", database.conninfo()})
                                .finish();
      EXPECT_EQ(round.status, 0) << round.errors;
      EXPECT_THAT(round.output, HasSubstr("number of failed transactions: 0 "));
    }
  });
  try {
    run(db, distribute("pgbench_accounts", "aid", 4));
    run(db, distribute_with("pgbench_history", "aid", "pgbench_accounts"));
    run(db, distribute("pgbench_tellers", "tid", 2));
    run(db, distribute("pgbench_branches", "bid", 1));
    cluster.add(2);
    run(db, split_first_shard_across("pgbench_accounts"));
    run(db, move_first_shard("pgbench_branches", 2));
    db.execute(sql("SELECT cleave.rebalance()"));
  } catch (const Error& error) {
    ADD_FAILURE() << error.what() << "\n" << error.detail();
  }
  finished = true;
  load.join();
  EXPECT_EQ(text_of(db, sql("SELECT count(DISTINCT total), count(total) FROM (VALUES "
                            "((SELECT sum(abalance) FROM pgbench_accounts)), ((SELECT "
                            "sum(tbalance) FROM pgbench_tellers)),"
                            "((SELECT sum(bbalance) FROM pgbench_branches)), ((SELECT sum(delta) "
                            "FROM pgbench_history))) sums(total)")),
            "1|4");
  expect_nothing_left();
}

class LosingANode : public AcrossNodes, public testing::WithParamInterface<int> {
 protected:
  LosingANode() : AcrossNodes({.own_servers = ServerOptions{}}) {}
};

TEST_P(LosingANode, DoesNotStopAMove) {
  db.execute(sql("CREATE TABLE t AS SELECT g AS id, 0 AS n FROM generate_series(1, 100) g"));
  run(db, distribute("t", "id", 1));
  const JobId job = run_until_ready(db, move_first_shard("t", 2));
  db.execute(sql("UPDATE t SET n = n + 1"));
  cluster.node(GetParam()).server().crash();
  cluster.node(GetParam()).server().start();
  db = cluster.connect();
  db.execute(sql("UPDATE t SET n = n + 1"));
  cut_over(db, job);
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(n) FROM t")), "100|200");
  EXPECT_EQ(tables_on(1), "");
  expect_nothing_left();
}

INSTANTIATE_TEST_SUITE_P(, LosingANode, testing::Values(0, 1, 2));

}  // namespace
}  // namespace cleave::test
