// cleave copy, between distributed tables.

#include <gmock/gmock.h>

#include <csignal>

#include "core/pq/replication.h"
#include "support/cluster.h"
#include "support/write_load.h"
#include "tools/copier/copy_command.h"
#include "tools/copier/records.h"
#include "tools/stream/slots.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class ClusterCopier : public ClusterTest {
 protected:
  ClusterCopier() {
    create_orders(db, kRows);
    db.execute(
        sql("CREATE TABLE log AS SELECT n % 100 AS n FROM generate_series(1, 3000) n;"
            "ALTER TABLE log REPLICA IDENTITY FULL"));
    db.execute(sql("SELECT create_distributed_table('orders', 'id', shard_count => 4)"));
    db.execute(sql("SELECT create_distributed_table('log', 'n', shard_count => 2)"));
  }

  static constexpr int kRows = 5000;
};

TEST_F(ClusterCopier, ReshardsWithinOneDatabaseThroughFaults) {
  const Command command =
      copy_command(database.conninfo(), database.conninfo(),
                   {"--table", "orders=orders2", "log=log2", "--shard-count", "3", "--chunk-size",
                    "32", "--safe-mode", "--copy-fault-probability", "0.3"});
  Program other(command);
  ASSERT_TRUE(succeeds(Program(command)));
  ASSERT_TRUE(succeeds(std::move(other)));
  EXPECT_EQ(contents_of(db, "orders2"), contents_of(db, "orders"));
  EXPECT_EQ(contents_of(db, "log2"), contents_of(db, "log"));
  EXPECT_EQ(text_of(db, sql("SELECT distribution_column, shard_count FROM cleave.tables"
                            " WHERE table_name = 'orders2'::regclass")),
            "id|3");
  EXPECT_THAT(Program(copy_command(database.conninfo(), database.conninfo(), {"--table", "log"}))
                  .finish()
                  .errors,
              HasSubstr("both a source and a target"));
}

TEST_F(ClusterCopier, CopiesAndFollowsReferenceTablesPartitionsAndForeignKeys) {
  db.execute(sql(R"(
      CREATE TABLE kinds (id int PRIMARY KEY); INSERT INTO kinds VALUES (1), (2);
      CREATE TABLE events (id serial, kind int REFERENCES kinds, big text, PRIMARY KEY (id, kind))
          PARTITION BY LIST (kind);
      ALTER TABLE events ALTER big SET STORAGE EXTERNAL;
      CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
      CREATE TABLE events_2 PARTITION OF events DEFAULT;
      ALTER TABLE events ADD n int;
      INSERT INTO events (kind, big) SELECT 1 + n % 2, repeat('x', 9000) FROM generate_series(1, 20) n)"));
  db.execute(sql("SELECT create_reference_table('kinds')"));
  db.execute(sql("SELECT create_distributed_table('events', 'id', shard_count => 2)"));
  const Command drain =
      copy_command(database.conninfo(), database.conninfo(),
                   {"--table", "kinds=kinds2", "events=events2", "--follow", "--drain"});
  ASSERT_TRUE(succeeds(Program(drain)));
  db.execute(sql(R"(INSERT INTO kinds VALUES (3); UPDATE events SET n = id;
      UPDATE events SET kind = 3 WHERE id < 5; UPDATE events SET id = id + 100 WHERE id > 15;
      DELETE FROM events WHERE id = 9)"));
  ASSERT_TRUE(succeeds(Program(drain)));
  EXPECT_EQ(contents_of(db, "events2"), contents_of(db, "events"));
  pq::Connection first = worker(1);
  EXPECT_EQ(contents_of(first, "kinds2"), contents_of(db, "kinds"));
  EXPECT_EQ(text_of(db, sql("INSERT INTO events2 (kind) VALUES (3) RETURNING id")), "121");
  EXPECT_EQ(error_of(db, sql("INSERT INTO events2 (kind) VALUES (4)")).state(), SqlState{"23503"});
  db.execute(sql("DELETE FROM events2 WHERE id = 121"));
  db.execute(sql("TRUNCATE events; INSERT INTO events (kind) VALUES (1), (2), (3)"));
  ASSERT_TRUE(succeeds(Program(drain)));
  EXPECT_EQ(contents_of(db, "events2"), contents_of(db, "events"));
}

TEST_F(ClusterCopier, FollowsEveryNodeThroughKillsAndAMove) {
  const Cluster other;
  pq::Connection target = other.connect();
  const auto command = [&](const char* last) {
    return copy_command(database.conninfo(), other.coordinator().conninfo(),
                        {"--table", "orders", "log", "--chunk-size", "32", "--follow", last});
  };
  WriteLoad load(database.address(), {.rows = kRows, .writers = 2, .writes_per_second = 300});
  // Without this lease the first run cannot end its copy.
  copier::Lease::chunk(copier::TaskId{1}, copier::ChunkId{1}).take(target);
  for (const char* state : {"copying", "copied", "copied", "copied"}) {
    Program run(command("--copy-fault-probability=0.3"));
    wait_for_state(run, target, state);
    db.execute(
        sql("INSERT INTO log VALUES (1), (1), (2); UPDATE log SET n = n + 1 WHERE n IN (2, 50)"));
    load.wait_for_writes(100);
    run.signal(SIGKILL);
    EXPECT_EQ(run.finish().status, 128 + SIGKILL);
    target.execute(sql("SELECT pg_advisory_unlock_all()"));
  }
  db.execute(
      sql("SELECT cleave.move_shard(min(shard_id), 2) FROM cleave.shards"
          " WHERE node_id = 1 AND table_name = 'orders'::regclass"));
  load.wait_for_writes(100);
  EXPECT_EQ(load.stop().failures, 0);
  ASSERT_TRUE(succeeds(Program(command("--drain"))));
  EXPECT_EQ(load.wrong_rows(target), 0);
  EXPECT_EQ(contents_of(target, "log"), contents_of(db, "log"));
  ASSERT_TRUE(succeeds(Program(command("--drop"))));
  pq::Connection first = worker(1);
  EXPECT_EQ(
      text_of(
          first,
          sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")),
      "");
}

class ClusterCopierTask : public ClusterCopier {
 protected:
  ClusterCopierTask() {
    output_of(command("--drain"));
    slot = db.value<std::string>(sql("SELECT slot FROM cleave_copy.task"));
  }

  Command command(const char* last) const {
    return copy_command(database.conninfo(), database.conninfo(),
                        {"--table", "log=log2", "--follow", last});
  }

  void expect_nothing_left() {
    for (int node = 0; node <= 2; ++node) {
      EXPECT_FALSE(stream::slot_exists(nodes.at(node), slot)) << node;
    }
    EXPECT_EQ(
        text_of(db,
                sql("SELECT name FROM cleave_copy.task UNION ALL SELECT pubname FROM pg_publication"
                    " UNION ALL TABLE cleave_internal.spread_slot")),
        "");
  }

  void wait_until_active(int node, bool active) {
    wait_until(nodes.at(node),
               sql("SELECT active = {} FROM pg_replication_slots WHERE slot_name = {}", active,
                   Text{slot}));
  }

  void start_sender_on_last_node() {
    wait_until_active(2, false);
    sender.emplace(
        pq::Connection(pq::for_replication(cluster.node(2).address())), Identifier{slot}, Lsn{},
        std::map<std::string, std::string>{{"proto_version", "1"}, {"publication_names", slot}});
    wait_until_active(2, true);
  }

  std::array<pq::Connection, 3> nodes{cluster.connect(), worker(1), worker(2)};
  std::string slot;
  std::optional<pq::ReplicationStream> sender;
};

TEST_F(ClusterCopierTask, IsDroppedOnceTheLastRunsSenderLetsGo) {
  start_sender_on_last_node();
  const std::size_t seen = database.log().size();
  Program drop(command("--drop"));
  wait_until("it meets the sender",
             [&] { return database.log().find(slot + "\" is active", seen) != std::string::npos; });
  sender.reset();
  EXPECT_TRUE(succeeds(std::move(drop)));
  expect_nothing_left();
}

TEST_F(ClusterCopierTask, IsKeptWhileASenderStays) {
  start_sender_on_last_node();
  const Outcome refused = Program(command("--drop")).finish();
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.errors, testing::HasSubstr("pg_terminate_backend()"));
  EXPECT_EQ(text_of(db, sql("SELECT slot FROM cleave_copy.task")), slot);
}

TEST_F(ClusterCopierTask, IsDroppedWhenItsSlotsWereDroppedOneByOne) {
  for (int node = 0; node <= 2; ++node) {
    wait_until_active(node, false);
    stream::drop_slot_if_exists(nodes.at(node), slot);
  }
  EXPECT_TRUE(succeeds(Program(command("--drop"))));
  expect_nothing_left();
}

TEST_F(ClusterCopierTask, IsDroppedWhenItsSlotsAreGone) {
  for (int node = 0; node <= 2; ++node) wait_until_active(node, false);
  db.execute(sql("SELECT cleave.drop_slot({})", Text{slot}));
  EXPECT_TRUE(succeeds(Program(command("--drop"))));
  expect_nothing_left();
}

}  // namespace
}  // namespace cleave::test
