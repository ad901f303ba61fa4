// cleave archive stores each message once, whatever happens to it and to its source.

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "extension/capture/counter_load.h"
#include "support/cluster.h"
#include "support/mock_kafka.h"
#include "support/sandbox.h"
#include "tools/stream/replay.h"

namespace cleave::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// 2024-01-01, 00:00 UTC.
constexpr std::int64_t kNewYear = 1'704'067'200;

// Of the files below a folder, in the order of their names.
std::string text_below(const fs::path& folder) {
  if (!fs::exists(folder)) return "";
  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.insert(entry);
  }
  std::string text;
  for (const fs::path& file : files) text += read_file(file);
  return text;
}

std::multiset<std::string> lines_of(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream input(text);
  for (std::string line; std::getline(input, line);) lines.insert(line);
  return lines;
}

class ArchiveTopic : public testing::Test {
 protected:
  Command command(const Command& options) const {
    Command words{"cleave", "archive", "--out", out, "--brokers", kafka.brokers(), "--topic", "t"};
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }

  // The last partition stays empty.
  void produce(int count, std::int64_t first, int step, std::size_t padding = 0) {
    std::vector<KafkaMessage> messages;
    for (int at = 0; at < count; ++at) {
      const std::string text = fmt::format(R"({{"ts":{},"id":{},"pad":"{}"}})", first + at * step,
                                           sent.size(), std::string(padding, 'x'));
      sent.insert(text);
      messages.push_back({.value = text, .partition = at % (MockKafka::kPartitions - 1)});
    }
    kafka.produce("t", messages);
  }

  MockKafka kafka;
  fs::path scratch = new_folder();
  fs::path out = scratch / "a $(b) 'c";
  std::multiset<std::string> sent;
};

TEST_F(ArchiveTopic, KillsLoseAndRepeatNothingAndFinishedFoldersStay) {
  const fs::path log = scratch / "registered";
  const Command drain = command(
      {"--hourly", "--drain", "--on-finish", fmt::format(R"(printf '%s\n' >>{})", log.string())});
  std::map<fs::path, std::string> finished;
  const auto check_finished = [&] {
    if (!fs::exists(out / "t")) return;
    for (const auto& entry : fs::recursive_directory_iterator(out / "t")) {
      if (!fs::exists(entry.path() / "_SUCCESS")) continue;
      const std::string text = text_below(entry);
      EXPECT_EQ(finished.try_emplace(entry, text).first->second, text) << entry;
    }
  };
  produce(300, kNewYear, 200);
  const Deadline began = Clock::now();
  output_of(drain);
  const Duration first_run = Clock::now() - began;
  Duration whole_run = first_run;
  int kills = 0;
  std::mt19937 random(1);
  for (int round = 1; round <= 20; ++round) {
    // Each round overlaps the one before.
    produce(300, kNewYear + round * 50'000, 200);
    Program run(drain);
    std::this_thread::sleep_for(whole_run * (random() % 100) / 100);
    run.signal(SIGKILL);
    if (const Outcome outcome = run.finish(); outcome.status == 128 + SIGKILL) {
      ++kills;
      whole_run = std::min(first_run, whole_run * 5 / 4);
    } else {
      EXPECT_EQ(outcome.status, 0) << outcome.errors;
      // The machine was busier during the first run than it is now.
      whole_run /= 2;
    }
    check_finished();
  }
  EXPECT_GT(kills, 0);
  output_of(drain);
  check_finished();
  EXPECT_TRUE(lines_of(text_below(out / "t")) == sent);
  // A run that gets far enough finishes its last day, which makes the next round's start late.
  // Only the last round reaches this day, so it is whole wherever the kills fell.
  for (int hour = 0; hour <= 6; ++hour) {
    EXPECT_TRUE(finished.contains(out / fmt::format("t/dt=2024-01-13/hr={:02}", hour))) << hour;
  }
  EXPECT_FALSE(fs::exists(out / "t/_late/dt=2024-01-13"));
  for (const auto& entry : fs::recursive_directory_iterator(out / "t")) {
    if (!entry.is_directory()) continue;
    const bool late = *entry.path().lexically_relative(out / "t").begin() == "_late";
    EXPECT_EQ(finished.contains(entry), !late) << entry;
  }
  const std::multiset<std::string> registered = lines_of(read_file(log));
  for (const auto& [folder, text] : finished) EXPECT_TRUE(registered.contains(folder)) << folder;
}

TEST_F(ArchiveTopic, RunsAloneThroughAnOutageAndStopsCleanly) {
  produce(10, kNewYear, 1);
  produce(1, kNewYear * 3, 1);
  Program run(command({"--interval", "1"}));
  wait_until("the day is finished", [&] { return fs::exists(out / "t/dt=2024-01-01/_SUCCESS"); });
  kafka.set_up(false);
  EXPECT_THAT(Program(command({"--drain"})).finish().errors, HasSubstr("another process"));
  kafka.set_up(true);
  produce(10, kNewYear, 1);
  produce(10, std::time(nullptr), 0);
  wait_until("all is stored", [&] { return lines_of(text_below(out / "t")) == sent; });
  run.signal(SIGTERM);
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.errors, HasSubstr("21 stored, 10 late"));
  EXPECT_THAT(outcome.errors, HasSubstr("finished 1 folders"));
}

TEST_F(ArchiveTopic, StopsAtOffsetsThatKafkaHasDropped) {
  produce(1, kNewYear, 1);
  output_of(command({"--drain"}));
  for (int round = 0; round < 8; ++round) produce(1, kNewYear, 1, 900'000);
  const Outcome refused = Program(command({"--drain"})).finish();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr(R"(partition 0 of "t" no longer has offset 1)"));
  const Outcome skipped = Program(command({"--drain", "--skip-missing"})).finish();
  const std::size_t kept = kafka.messages("t").size();
  EXPECT_EQ(skipped.status, 0);
  EXPECT_THAT(skipped.errors, HasSubstr(fmt::format("skipped offsets 1 to {},", 8 - kept)));
  EXPECT_EQ(lines_of(text_below(out / "t")).size(), 1 + kept);
}

TEST_F(ArchiveTopic, RefusesAPartitionThatEndsBeforeItsStoredOffset) {
  produce(6, kNewYear, 1);
  output_of(command({"--drain"}));
  // The mock cannot cut a partition short, so the offset is moved instead.
  const fs::path file = out / "_cleave/topics/t/_state";
  const std::string state = read_file(file);
  for (const std::string line : {"position 0 ", "position 3 "}) {
    std::ofstream(file) << state.substr(0, state.rfind("end")) << line << "50 0\nend\n";
    const Outcome refused = Program(command({"--drain", "--skip-missing"})).finish();
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.errors, HasSubstr("is behind what is archived"));
    EXPECT_THAT(read_file(file), HasSubstr(line + "50 0"));
    EXPECT_EQ(lines_of(text_below(out / "t")), sent);
  }
}

TEST_F(ArchiveTopic, RefusesTheSameTopicOfAnotherCluster) {
  produce(1, kNewYear, 1);
  output_of(command({"--drain"}));
  MockKafka other;
  other.produce("t", {{.value = "first"}, {.value = "second"}});
  Command elsewhere = command({"--drain"});
  std::ranges::replace(elsewhere, kafka.brokers(), other.brokers());
  const Outcome refused = Program(elsewhere).finish();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("another Kafka cluster"));
  EXPECT_THAT(refused.errors, HasSubstr("another --out"));
  produce(1, kNewYear, 1);
  output_of(command({"--drain"}));
  EXPECT_EQ(lines_of(text_below(out / "t")), sent);
}

TEST_F(ArchiveTopic, CompressesFoldersOfOffsetsAndRetriesTheirRegistration) {
  produce(90, kNewYear, 1, 100'000);
  for (const std::string tool : {"gzip", "zstd"}) {
    out = scratch / tool;
    const auto with = [&](const char* script) {
      return command(
          {"--drain", "--offsets-per-folder", "20", "--compress", tool, "--on-finish", script});
    };
    EXPECT_THAT(Program(with("false")).finish().errors, HasSubstr("3 finished folders are not"));
    EXPECT_THAT(output_of(with("echo")), HasSubstr("t/part=2/offset=0\n"));
    EXPECT_FALSE(fs::exists(out / "t/part=2/offset=20/_SUCCESS"));
    EXPECT_TRUE(lines_of(output_of({"sh", "-c", R"($0 -dc "$1"/t/*/*/1_*)", tool, out})) == sent);
  }
}

TEST_F(ArchiveTopic, RefusesATopicThatWasMadeAgain) {
  produce(3, kNewYear, 1);
  output_of(command({"--drain"}));
  // The mock cannot delete a topic, so the stored id is changed instead.
  const fs::path file = out / "_cleave/topics/t/_state";
  std::string state = read_file(file);
  write_file(file, state.insert(state.find("topic-id \"") + 10, "earlier"));
  const std::multiset<std::string> stored = sent;
  produce(3, kNewYear, 1);
  const Outcome refused = Program(command({"--drain", "--skip-missing"})).finish();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr(R"(topic "t" was made again)"));
  EXPECT_EQ(lines_of(text_below(out / "t")), stored);
}

TEST_F(ArchiveTopic, StopsWhenAnAddedPartitionHasLostItsFirstMessages) {
  for (int round = 0; round < 8; ++round) {
    kafka.produce("t", {{.value = std::string(900'000, 'x'), .partition = 3}});
  }
  fs::create_directories(out / "_cleave/topics/t");
  write_file(out / "_cleave/topics/t/_state",
             "cleave archive state 2\ndaily folders in UTC from Kafka\ncount partitions 3\nend\n");
  EXPECT_THAT(Program(command({"--drain"})).finish().errors,
              HasSubstr(R"(partition 3 of "t" no longer has offset 0)"));
}

class ArchiveSlot : public DatabaseTest {
 protected:
  ArchiveSlot() {
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t"));
  }

  Outcome drain(const Command& options = {}) {
    Command words{"cleave",        "archive", "--out",  out,  "--source", database.conninfo(),
                  "--publication", "p",       "--slot", slot, "--drain"};
    words.insert(words.end(), options.begin(), options.end());
    return Program(words).finish();
  }

  void insert_and_drain(int id, const Command& options = {}) {
    db.execute(sql("INSERT INTO t VALUES ({})", id));
    const Outcome outcome = drain(options);
    ASSERT_EQ(outcome.status, 0) << outcome.errors;
  }

  void drop_slot() { db.execute(sql("SELECT pg_drop_replication_slot({})", Text{slot})); }

  // The events' operations, in order.
  std::string operations() const {
    const std::string text = text_below(out / "cleave.public.t");
    std::string found;
    for (std::size_t at = 0; (at = text.find(R"("op":")", at)) != std::string::npos;) {
      found += text[at += 6];
    }
    return found;
  }

  fs::path out = new_folder() / "out";
  std::string slot = fmt::format("archive_{}", getpid());
};

TEST_F(ArchiveSlot, AheadOfARestoredFolderIsRefused) {
  insert_and_drain(1, {"--snapshot"});
  const fs::path backup = new_folder() / "backup";
  fs::copy(out, backup, fs::copy_options::recursive);
  insert_and_drain(2);
  fs::remove_all(out);
  EXPECT_THAT(drain({"--snapshot"}).errors, HasSubstr("has moved on"));
  fs::remove_all(out);
  fs::rename(backup, out);
  const Outcome refused = drain();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("restored from a backup"));
  insert_and_drain(3, {"--start-over", "--snapshot"});
  insert_and_drain(4);
  EXPECT_EQ(operations(), "rtrrrc");
  drop_slot();
}

TEST_F(ArchiveSlot, ThatIsOlderThanTheFolderIsTakenOnlyOnRequest) {
  insert_and_drain(1, {"--snapshot"});
  fs::remove_all(out);
  for (int run = 0; run < 2; ++run) {
    const Outcome refused = drain();
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.errors, HasSubstr("is older than"));
  }
  insert_and_drain(2, {"--start-over"});
  insert_and_drain(3);
  EXPECT_EQ(operations(), "cc");
  drop_slot();
}

TEST_F(ArchiveSlot, ThatIsGoneIsRefusedEvenBeforeTheFirstEvent) {
  EXPECT_EQ(drain().status, 0);
  drop_slot();
  EXPECT_THAT(drain().errors, HasSubstr("is gone"));
  EXPECT_THAT(drain({"--snapshot"}).errors, HasSubstr("is gone"));
}

TEST_F(ArchiveSlot, OfTheFirstFormatGoesOnUnlessItIsGone) {
  const auto as_first_format = [&] {
    output_of({"sed", "-i", "1s/2$/1/; /^reached /d", out / "_cleave/slots" / slot / "_state"});
  };
  insert_and_drain(1, {"--snapshot"});
  as_first_format();
  insert_and_drain(2, {"--snapshot"});
  EXPECT_EQ(operations(), "rc");
  as_first_format();
  drop_slot();
  EXPECT_THAT(drain().errors, HasSubstr("is gone"));
}

class ArchivePublication : public ClusterTest {
 protected:
  ArchivePublication() : ClusterTest({.own_servers = ServerOptions{}}) {}
};

TEST_F(ArchivePublication, KeepsEachEventOnceThroughKillsAndAMove) {
  cdc::create_counters(db);
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE counters"));
  const fs::path out = new_folder();
  const fs::path topic = out / "cleave.public.counters";
  Command follow{
      "cleave",        "archive", "--out",      out,          "--source", database.conninfo(),
      "--publication", "feed",    "--snapshot", "--interval", "1"};
  Command drain = follow;
  drain.emplace_back("--drain");
  output_of(drain);
  // An old folder that only a running archive can finish, while the workers are idle.
  fs::create_directories(topic / "dt=2020-01-01");

  cdc::CounterLoad load(database.address());
  db.execute(
      sql("SELECT create_distributed_table_concurrently('counters', 'id', shard_count => 2)"));
  for (const int target : {1, 2, 0}) {
    const std::size_t before = text_below(topic).size();
    Program run(follow);
    load.wait_for_changes(30);
    db.execute(
        sql("SELECT cleave.move_shard(min(shard_id), {}) FROM cleave.shards"
            " WHERE node_id <> {}",
            target, target));
    wait_until("a commit", [&] { return text_below(topic).size() > before; });
    if (target == 0) {
      wait_until("the old day is finished",
                 [&] { return fs::exists(topic / "dt=2020-01-01/_SUCCESS"); });
    }
    run.signal(target == 0 ? SIGTERM : SIGKILL);
    EXPECT_EQ(run.finish().status, target == 0 ? 0 : 128 + SIGKILL);
  }
  load.stop();
  output_of(drain);
  const Replay replay = replay_counters(db, text_below(topic));
  EXPECT_EQ(replay.faults, "");
  EXPECT_EQ(replay.repeats, 0);
  EXPECT_GT(replay.changes, 90);
}

}  // namespace
}  // namespace cleave::test
