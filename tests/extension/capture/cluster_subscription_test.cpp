// A subscription to each node: beginning while writes go on, and lagging on one of them.

#include "extension/capture/cluster_subscriber.h"
#include "extension/capture/counter_load.h"
#include "extension/capture/subscriber.h"
#include "support/requirements.h"

namespace cleave::test::cdc {
namespace {

class CdcClusterSubscription : public ClusterTest {
 protected:
  CdcClusterSubscription() {
    create_counters(db);
    create_counters(subscriber.db());
    db.execute(sql("INSERT INTO counters (id) SELECT generate_series(-50, 40)"));
    db.execute(sql("SELECT create_distributed_table('counters', 'id', shard_count => 4)"));
  }

  void subscribe(const char* members = "TABLE counters") {
    db.execute(sql("CREATE PUBLICATION feed FOR {}", Sql::verbatim(members)));
    for (int node = 0; node <= 2; ++node) subscriber.subscribe(node);
    subscriber.wait_for_copies();
  }

  void expect_same(
      const Sql& rows = sql("SELECT id, n, tag, md5(body) FROM counters ORDER BY id")) {
    wait_until_confirmed(cluster, 2);
    EXPECT_EQ(text_of(subscriber.db(), rows), text_of(db, rows));
    EXPECT_EQ(subscription_errors(subscriber.log()), "");
  }

  void wait_until_held(int node, int awaited) {
    wait_until(db,
               sql("SELECT true FROM cleave.held_slots WHERE node_id = {} AND awaited_node_id = {}",
                   node, awaited));
  }

  ClusterSubscriber subscriber{cluster};
};

TEST_F(CdcClusterSubscription, ThatAsksForOpenTransactionsGetsALargeOnesTruncateInItsPlace) {
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE counters"));
  const Sql streaming = major_version_of(db) >= 16 ? sql("parallel") : sql("on");
  for (int node = 0; node <= 2; ++node) {
    worker(node).execute(sql("ALTER DATABASE {} SET logical_decoding_work_mem = '64kB'",
                             Identifier{cluster.node(node).name()}));
    subscriber.subscribe(node, sql("streaming = {}", streaming));
  }
  subscriber.wait_for_copies();
  db.execute(sql(R"(BEGIN; INSERT INTO counters (id) SELECT generate_series(1001, 3000);
                    TRUNCATE counters; INSERT INTO counters (id) SELECT generate_series(3001, 5000);
                    COMMIT)"));
  expect_same(sql("SELECT count(*), min(id), max(id) FROM counters"));
}

TEST_F(CdcClusterSubscription, BeginsWhileWritesGoOnAndMissesAndDoublesNothing) {
  const Sql others =
      sql("CREATE TABLE keyless (id int); CREATE TABLE countries (id int PRIMARY KEY);"
          "CREATE TABLE plain (id int)");
  db.execute(others);
  subscriber.db().execute(others);
  db.execute(sql("SELECT create_distributed_table('keyless', 'id', colocate_with => 'counters')"));
  db.execute(sql("SELECT create_reference_table('countries')"));
  db.execute(sql("SELECT cleave.move_shard(min(shard_id), 0) FROM cleave.shards"));
  subscriber.audit_counters();

  CounterLoad load(database.address());
  std::jthread inserter([&](const std::stop_token& stop) {
    pq::Connection session = cluster.connect();
    for (int id = 0; !stop.stop_requested(); ++id, std::this_thread::sleep_for(Milliseconds{5})) {
      session.execute(
          sql("INSERT INTO keyless VALUES ({}); INSERT INTO countries VALUES ({});"
              "INSERT INTO plain VALUES ({})",
              id, id, id));
    }
  });
  wait_until(db, sql("SELECT count(*) >= 20 FROM keyless"));
  subscribe("ALL TABLES");
  load.wait_for_changes(100);
  load.stop();
  inserter = {};

  EXPECT_EQ(load.failures(), 0);
  expect_same();
  EXPECT_EQ(subscriber.changes_out_of_step(), "");
  for (const char* table : {"keyless", "countries", "plain"}) {
    expect_same(sql("TABLE {} ORDER BY id", Identifier{table}));
  }
}

TEST_F(CdcClusterSubscription, GetsOnlyTheFilteredRowsAndColumnsFromEachNode) {
  subscriber.db().execute(sql("ALTER TABLE counters DROP body"));
  CounterLoad load(database.address());
  subscribe("TABLE counters (id, n, tag) WHERE (id % 2 = 0)");
  load.wait_for_changes(50);
  db.execute(sql("SELECT cleave.drain_node(1)"));
  load.wait_for_changes(50);
  load.stop();
  wait_until_confirmed(cluster, 2);
  EXPECT_EQ(text_of(subscriber.db(), sql("TABLE counters ORDER BY id")),
            text_of(db, sql("SELECT id, n, tag FROM counters WHERE id % 2 = 0 ORDER BY id")));
}

TEST_F(CdcClusterSubscription, ThatLagsOnTheOldNodeOfAMoveEndsWithTheNewestValues) {
  subscribe();
  subscriber.audit_counters();
  subscriber.pause(1);
  db.execute(sql("UPDATE counters SET n = n + 1"));
  db.execute(sql("SELECT cleave.drain_node(1)"));
  db.execute(sql("UPDATE counters SET n = n + 1; DELETE FROM counters WHERE id < -40"));
  wait_until_held(2, 1);
  EXPECT_EQ(text_of(subscriber.db(), sql("SELECT count(*) FROM counters WHERE n = 2")), "0");
  subscriber.resume(1);
  expect_same();
  EXPECT_EQ(subscriber.changes_out_of_step(), "");
}

TEST_F(CdcClusterSubscription, ThatLagsOnAnyNodeGetsATruncateInItsPlace) {
  subscribe();
  // Each lagging node, and one that has to wait for it.
  for (const auto& [lagging, held] : {std::pair{1, 0}, std::pair{0, 2}}) {
    subscriber.pause(lagging);
    db.execute(sql("INSERT INTO counters (id) SELECT generate_series(101, 120)"));
    db.execute(sql(R"(
        BEGIN; INSERT INTO counters (id) SELECT generate_series(201, 220); TRUNCATE counters;
        INSERT INTO counters (id) SELECT generate_series(1, 20); COMMIT)"));
    db.execute(sql("INSERT INTO counters (id) SELECT generate_series(21, 40)"));
    wait_until_held(held, lagging);
    subscriber.resume(lagging);
    expect_same();
  }
}

}  // namespace
}  // namespace cleave::test::cdc
