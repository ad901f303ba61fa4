// A slot sends nothing that must come after what another node's slot has yet to deliver.

#include <gmock/gmock.h>

#include "core/pq/replication.h"
#include "extension/capture/slot.h"
#include "support/cluster.h"

namespace cleave::test::cdc {
namespace {

using testing::HasSubstr;

class Holds : public ClusterTest {
 protected:
  explicit Holds(const ClusterOptions& options = {}) : ClusterTest(options) {
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY, v int)"));
    db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 1)"));
    move_to(1);
    slot = create_slot(db, wal2json());
    db.execute(sql("SELECT cleave.spread_slot({})", Text{slot}));
  }

  void move_to(int node) {
    const Row shard = db.row(sql("SELECT shard_id, node_id FROM cleave.shards"));
    if (shard.get<int>(1) != node)
      db.execute(sql("SELECT cleave.move_shard({}, {})", shard.get<ShardId>(0), node));
  }

  // Takes what the slot yields, as in "I1 U2 T": each change's kind and its value of v.
  std::string take(int node, const std::string& name = {}) {
    return cluster.node(node).connect().value<std::string>(
        sql("SELECT coalesce(string_agg(concat(data::json ->> 'action', data::json #>> "
            "'{columns,1,value}'), ' '), '')"
            " FROM pg_logical_slot_get_changes({}, NULL, NULL, {})",
            Text{name.empty() ? slot : name}, wal2json().options));
  }

  std::string held_nodes() {
    return text_of(db, sql("SELECT DISTINCT node_id FROM cleave.held_slots ORDER BY 1"));
  }

  void wait_for_release(int node) {
    wait_until(db, sql("SELECT NOT EXISTS (SELECT FROM cleave.held_slots WHERE (node_id, "
                       "slot_name) = ({}, {}))",
                       node, Text{slot}));
  }

  std::string take_when_released(int node) {
    wait_for_release(node);
    return take(node);
  }

  pq::ReplicationStream listen(int node) {
    return {pq::Connection(pq::for_replication(cluster.node(node).address())),
            Identifier{slot},
            Lsn{},
            {{"format-version", "2"}}};
  }

  std::string slot;
};

TEST_F(Holds, KeepTheNewNodeBackUntilTheOldOneIsRead) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  move_to(2);
  db.execute(sql("UPDATE t SET v = 2"));
  EXPECT_EQ(take(2), "");
  EXPECT_THAT(cluster.node(2).log(),
              HasSubstr(fmt::format("waits for slot \"{}\" on node 1", slot)));
  EXPECT_EQ(
      text_of(db, sql("SELECT state, blocked_by FROM cleave.jobs ORDER BY job_id DESC LIMIT 1")),
      fmt::format("done|slot {} on node 1", slot));
  EXPECT_EQ(take(1), "I1");
  EXPECT_EQ(take_when_released(2), "U2");
}

TEST_F(Holds, ReachOverANodeThatHadNothingToSend) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  move_to(0);
  move_to(2);
  db.execute(sql("UPDATE t SET v = 2"));
  db.execute(sql("SELECT pg_replication_slot_advance({}, pg_current_wal_lsn())", Text{slot}));
  EXPECT_EQ(take(2), "");
  EXPECT_EQ(take(1), "I1");
  EXPECT_EQ(take_when_released(2), "U2");
}

TEST_F(Holds, LetOneClientReadThereAndBackInTurn) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  move_to(2);
  db.execute(sql("UPDATE t SET v = 2"));
  move_to(1);
  db.execute(sql("UPDATE t SET v = 3"));
  EXPECT_EQ(take(1), "I1");
  EXPECT_EQ(take_when_released(2), "U2");
  EXPECT_EQ(take_when_released(1), "U3");
}

TEST_F(Holds, PairSlotsByNameAndEndWithADroppedSlot) {
  const std::string old_one = [&] {
    pq::Connection node = worker(1);
    return create_slot(node, wal2json());
  }();
  const std::string new_one = [&] {
    pq::Connection node = worker(2);
    return create_slot(node, wal2json());
  }();
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  move_to(2);
  db.execute(sql("UPDATE t SET v = 2"));
  EXPECT_EQ(take(1), "I1");
  EXPECT_EQ(take_when_released(2), "U2");
  EXPECT_EQ(text_of(db, sql("SELECT slot_name, awaited_slot_name FROM cleave.held_slots")),
            new_one + "|" + old_one);
  db.execute(sql("SELECT cleave.drop_slot({})", Text{old_one}));
  wait_until(db, sql("SELECT NOT EXISTS (SELECT FROM cleave.held_slots)"));
  EXPECT_EQ(take(2, new_one), "U2");
}

TEST_F(Holds, EndForAClientThatConfirmsOnlyWhatItWasSent) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  move_to(2);
  ASSERT_EQ(held_nodes(), "2");
  pq::ReplicationStream stream = listen(1);
  wait_until("the hold is released", [&] {
    while (const auto event = stream.read(Clock::now())) {
      if (event->message == R"({"action":"C"})") stream.confirm(event->position);
    }
    return db.query(sql("TABLE cleave.held_slots")).empty();
  });
}

TEST_F(Holds, PutATruncateBetweenTheWorkersChanges) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  db.execute(sql(
      "BEGIN; INSERT INTO t VALUES (2, 2); SAVEPOINT kept; TRUNCATE t; INSERT INTO t VALUES (3, 3);"
      " SAVEPOINT undone; TRUNCATE t; ROLLBACK TO undone; COMMIT"));
  db.execute(sql("INSERT INTO t VALUES (4, 4)"));
  db.execute(sql("TRUNCATE t; INSERT INTO t VALUES (5, 5)"));
  EXPECT_EQ(take(0), "");
  EXPECT_EQ(take(1), "I1");
  EXPECT_EQ(take(1), "");
  std::string order;
  wait_until("all is read", [&] {
    for (const int node : {0, 1}) {
      if (const std::string changes = take(node); !changes.empty()) order += changes + " ";
    }
    return order.ends_with("I5 ");
  });
  EXPECT_EQ(order, "T I3 I4 T I5 ");
}

TEST_F(Holds, OrderATransactionThatWritesAndThenDistributes) {
  db.execute(sql("CREATE TABLE u (id int PRIMARY KEY, v int)"));
  db.execute(
      sql("BEGIN; INSERT INTO u VALUES (1, 1);"
          " SELECT create_distributed_table('u', 'id', colocate_with => 't'); CHECKPOINT"));
  const auto before_commit =
      db.value<Lsn>(sql("UPDATE u SET v = 2 RETURNING pg_current_wal_lsn()"));
  db.execute(sql("COMMIT"));
  db.execute(sql("SELECT pg_replication_slot_advance({}, {})", Text{slot}, before_commit));
  EXPECT_EQ(take(1), "");
  EXPECT_EQ(take(0), "I1");
  EXPECT_EQ(take_when_released(1), "U2");

  EXPECT_THAT(error_of(db, sql("BEGIN; UPDATE u SET v = 3; SELECT undistribute_table('u')")).hint(),
              HasSubstr("Commit first"));
  db.execute(sql("ROLLBACK"));
}

class HoldsOnOwnServers : public Holds {
 protected:
  HoldsOnOwnServers() : Holds({.own_servers = ServerOptions{}}) {}
};

TEST_F(HoldsOnOwnServers, ATruncateDoesNotWaitForTheSynchronousClientThatItHolds) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  database.server().restart({{"synchronous_standby_names", "*"}});
  db = cluster.connect();
  const pq::ReplicationStream never_confirms = listen(0);
  db.execute(sql("TRUNCATE t"));
  ASSERT_THAT(held_nodes(), testing::StartsWith("0"));
  EXPECT_EQ(take(1), "I1");
  wait_for_release(0);
}

TEST_F(Holds, OfANodeThatWasJustAddedAreReleasedThere) {
  db.execute(sql("SELECT cleave.remove_node(2)"));
  db.execute(sql("INSERT INTO t VALUES (1, 1); CREATE TABLE u AS SELECT 1 AS id, 1 AS v"));
  db.execute(sql("TRUNCATE t"));
  db.execute(sql("BEGIN; {}; SELECT create_distributed_table('u', 'id', shard_count => 2); COMMIT",
                 cluster.add_statement(2)));
  ASSERT_FALSE(worker(2).query(sql("TABLE cleave.held_slots")).empty());
  wait_until("no node has a hold", [&] {
    take(1);
    take(0);
    return worker(2).query(sql("TABLE cleave.held_slots")).empty();
  });
}

TEST_F(HoldsOnOwnServers, OutlastRestartsAndDoNotDelayThem) {
  db.execute(sql("INSERT INTO t VALUES (1, 1)"));
  move_to(2);
  db.execute(sql("UPDATE t SET v = 2"));
  {
    pq::ReplicationStream held = listen(2);
    wait_until("the sender names the slot", [&] {
      while (const auto event = held.read(Clock::now())) {
        EXPECT_THAT(event->message.value_or(""), testing::Not(HasSubstr("columns")));
      }
      return cluster.node(2).log().find("waits for slot") != std::string::npos;
    });
    cluster.node(2).server().restart();
  }
  database.server().crash();
  database.server().start();
  db = cluster.connect();
  EXPECT_EQ(take(2), "");
  EXPECT_EQ(take(1), "I1");
  EXPECT_EQ(take_when_released(2), "U2");
}

}  // namespace
}  // namespace cleave::test::cdc
