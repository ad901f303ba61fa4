// cleave stream follows a table that is written to while its shards and nodes change.

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "extension/capture/counter_load.h"
#include "support/cluster.h"
#include "support/mock_kafka.h"
#include "support/sandbox.h"
#include "tools/stream/replay.h"
#include "tools/stream/stream_command.h"

namespace cleave::test {
namespace {

class StreamAcrossNodes : public ClusterTest {
 protected:
  // A slot outlives its test, and its name is the whole server's.
  explicit StreamAcrossNodes(int added = 2)
      : ClusterTest({.added = added, .own_servers = ServerOptions{}}) {
    cdc::create_counters(db);
    db.execute(sql("CREATE PUBLICATION feed FOR ALL TABLES"));
  }

  ~StreamAcrossNodes() override {
    if (HasFailure()) std::cout << read_file(folder / "errors");
  }

  // Every run appends to the same file.
  void launch(const Command& options = {}) {
    stream.emplace(stream_of(database.conninfo(), options), folder / "events", folder / "errors");
  }

  void start(const Command& options = {}) {
    launch(options);
    wait_until(db, sql("SELECT active FROM pg_replication_slots"
                       " WHERE slot_name = 'cleave_stream_feed'"));
  }

  int end_with(int signal) {
    stream->signal(signal);
    return stream->wait();
  }

  void drain(Command options = {}) {
    options.emplace_back("--drain");
    launch(options);
    EXPECT_EQ(stream->wait(), 0);
  }

  void amid_writes(const Sql& statement) {
    load->wait_for_changes(30);
    db.execute(statement);
    load->wait_for_changes(30);
  }

  void distribute() {
    amid_writes(
        sql("SELECT create_distributed_table_concurrently('counters', 'id', shard_count => 2)"));
  }

  void move_a_shard(int from, int to) {
    amid_writes(sql("SELECT cleave.move_shard({}, {})", shard_on(from), to));
  }

  ShardId shard_on(int node) {
    return db.value<ShardId>(
        sql("SELECT min(shard_id) FROM cleave.shards"
            " WHERE node_id = {} AND table_name = 'counters'::regclass",
            node));
  }

  std::string events() const { return read_file(folder / "events"); }

  // Without another run, which would make up for what this one missed.
  void wait_until_replayed() {
    wait_until("the events give the table", [&] {
      const std::string lines = events();
      return replay_counters(db, lines.substr(0, lines.rfind('\n') + 1)).faults.empty();
    });
  }

  std::filesystem::path folder = new_folder();
  std::optional<Process> stream;
  std::optional<cdc::CounterLoad> load;
};

class StreamFromOneWorker : public StreamAcrossNodes {
 protected:
  StreamFromOneWorker() : StreamAcrossNodes(1) {}
};

TEST_F(StreamFromOneWorker, GivesEachChangeOnceAndInOrderThroughReshapesAndNodeChanges) {
  start();
  load.emplace(database.address());
  distribute();
  amid_writes(sql("SELECT cleave.split_shard({})", shard_on(1)));
  cluster.add(2);
  move_a_shard(1, 2);
  amid_writes(sql("TRUNCATE counters"));
  move_a_shard(2, 1);
  amid_writes(sql("SELECT cleave.remove_node(2)"));
  const int written = load->stop();
  wait_until_replayed();
  EXPECT_EQ(end_with(SIGTERM), 0);
  drain();

  const Replay replay = replay_counters(db, events());
  EXPECT_EQ(replay.faults, "");
  EXPECT_EQ(replay.changes, written);
  EXPECT_EQ(replay.repeats, 0);
  EXPECT_EQ(text_of(db, sql("SELECT DISTINCT e->'source'->>'node' FROM {} ORDER BY 1",
                            events_in(events()))),
            "0\n1\n2");
}

TEST_F(StreamFromOneWorker, RidesOutRestartsOfAWorkerAndOfTheCoordinator) {
  start();
  load.emplace(database.address());
  distribute();
  cluster.node(1).server().crash();
  cluster.node(1).server().start();
  load->wait_for_changes(30);
  database.server().restart();
  db = cluster.connect();
  load->wait_for_changes(30);
  load->stop();
  wait_until_replayed();
  EXPECT_EQ(end_with(SIGINT), 0);
  EXPECT_EQ(replay_counters(db, events()).repeats, 0);
}

TEST_F(StreamAcrossNodes, BeginsWithAConsistentSnapshotUnderWrites) {
  db.execute(sql("INSERT INTO counters (id) SELECT generate_series(-500, -1)"));
  db.execute(sql("CREATE TABLE colours (id int PRIMARY KEY); INSERT INTO colours VALUES (7)"));
  db.execute(sql("SELECT create_reference_table('colours')"));
  load.emplace(database.address());
  distribute();
  drain({"--snapshot"});
  move_a_shard(1, 2);
  load->stop();
  drain({"--snapshot"});

  const Replay replay = replay_counters(db, events());
  EXPECT_EQ(replay.faults, "");
  EXPECT_GT(replay.reads, 500);
  EXPECT_GT(replay.changes, 0);
  EXPECT_EQ(replay.repeats, 0);
  EXPECT_EQ(text_of(db, sql("SELECT e->'after' FROM {} WHERE e->'source'->>'table' <> 'counters'",
                            events_in(events()))),
            R"({"id": 7})");
}

TEST_F(StreamAcrossNodes, LosesNothingWhenKilled) {
  start();
  load.emplace(database.address());
  distribute();
  for (int kills = 0; kills < 4; ++kills) {
    // Just after a write to the file, when its lines are not yet confirmed.
    const auto size = file_size(folder / "events");
    wait_until("the stream writes", [&] { return file_size(folder / "events") > size; });
    EXPECT_EQ(end_with(SIGKILL), 128 + SIGKILL);
    if (kills == 1) move_a_shard(1, 2);
    launch();
  }
  const int written = load->stop();
  end_with(SIGKILL);
  std::ofstream(folder / "events", std::ios::app) << R"({"before":null,"af)";
  drain();

  const Replay replay = replay_counters(db, events());
  EXPECT_EQ(replay.faults, "");
  EXPECT_EQ(replay.changes, written);
}

TEST_F(StreamAcrossNodes, KeepsEachKeyInOrderInKafkaThroughAMove) {
  MockKafka kafka;
  start({"--brokers", kafka.brokers()});
  load.emplace(database.address());
  distribute();
  move_a_shard(1, 2);
  const int written = load->stop();
  EXPECT_EQ(end_with(SIGTERM), 0);
  drain({"--brokers", kafka.brokers()});

  std::map<int, std::string> partitions;
  for (const KafkaMessage& message : kafka.messages("cleave.public.counters")) {
    if (message.value) partitions[message.partition] += *message.value + '\n';
  }
  EXPECT_EQ(partitions.size(), MockKafka::kPartitions);
  // Positions rise only within a partition, so each is replayed against its own share of the rows.
  int changes = 0;
  for (const auto& [partition, lines] : partitions) {
    db.execute(
        sql("BEGIN; CREATE TEMP TABLE counters AS SELECT * FROM public.counters"
            " WHERE id IN (SELECT (e->'after'->>'id')::int FROM {})",
            events_in(lines)));
    const Replay replay = replay_counters(db, lines);
    db.execute(sql("ROLLBACK"));
    EXPECT_EQ(replay.faults, "");
    EXPECT_EQ(replay.repeats, 0);
    changes += replay.changes;
  }
  EXPECT_EQ(changes, written);
}

TEST_F(StreamAcrossNodes, RefusesAWorkerAsTheSourceAndToSkipALostSlot) {
  db.execute(sql("SELECT create_distributed_table('counters', 'id', shard_count => 2)"));
  const Outcome on_worker = Program(stream_of(cluster.node(1).conninfo())).finish();
  EXPECT_EQ(on_worker.status, 1);
  EXPECT_THAT(on_worker.errors, testing::HasSubstr("the source is a worker"));

  drain();
  worker(1).execute(sql("SELECT pg_drop_replication_slot('cleave_stream_feed')"));
  const Outcome lost = Program(stream_of(database.conninfo(), {"--drain"})).finish();
  EXPECT_EQ(lost.status, 1);
  EXPECT_THAT(lost.errors, testing::HasSubstr("changes may be lost: node 1 lacks slot"));
}

}  // namespace
}  // namespace cleave::test
