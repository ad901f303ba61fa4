// stream, sync and archive against what only a real broker does.

#include <gmock/gmock.h>

#include <csignal>
#include <list>
#include <sstream>

#include "support/kafka_broker.h"
#include "tools/stream/stream_command.h"
#include "tools/sync/sync_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAreArray;

// The table t is in both databases. In the source, it is the oracle.
class RealKafka : public testing::Test {
 protected:
  RealKafka() {
    for (pq::Connection* side : {&from, &to}) side->execute(kTable);
    from.execute(sql("CREATE PUBLICATION feed FOR TABLE t"));
  }

  Command stream() const {
    return with_settings(stream_of(
        source.conninfo(),
        {"--snapshot", "--brokers", brokers, "--topic-prefix", prefix, "--slot", prefix}));
  }

  Command archive() const {
    return with_settings({"cleave", "archive", "--out", out, "--brokers", brokers, "--topic", topic,
                          "--interval", "1"});
  }

  Command sync(const Database& into) const {
    Settings own;
    for (const auto& [name, value] : settings) own["s.kafka." + name] = value;
    return sync_of(into, brokers, prefix, {"t"}, own);
  }

  Command sync() const { return sync(target); }

  Command with_settings(Command command) const {
    std::string text = "reconnect.backoff.max.ms=200\n";
    for (const auto& [name, value] : settings) text += fmt::format("{}={}\n", name, value);
    const std::filesystem::path file = new_folder() / "kafka.properties";
    write_file(file, text);
    command.insert(command.end(), {"--kafka-config", file});
    return command;
  }

  void log_in(const std::string& mechanism, const std::string& password = KafkaBroker::kPassword) {
    brokers = broker.sasl_brokers();
    settings = {{"security.protocol", "SASL_PLAINTEXT"},
                {"sasl.mechanism", mechanism},
                {"sasl.username", KafkaBroker::kUser},
                {"sasl.password", password}};
  }

  static void expect_drained(const Command& command) {
    const Outcome outcome = drain(command);
    EXPECT_EQ(outcome.status, 0) << command[1] << ": " << outcome.errors;
  }

  static void expect_stop(const Outcome& outcome, const std::string& pattern) {
    EXPECT_EQ(outcome.status, 1) << outcome.errors;
    EXPECT_THAT(outcome.errors, testing::ContainsRegex(pattern));
    EXPECT_THAT(outcome.errors, Not(HasSubstr(KafkaBroker::kPassword)));
  }

  void insert(int first, int last) {
    from.execute(sql("INSERT INTO t SELECT i, 0 FROM generate_series({}, {}) i", first, last));
  }

  // As another program would send them.
  static std::vector<KafkaMessage> inserts(int first, int last) {
    std::vector<KafkaMessage> messages;
    for (int id = first; id <= last; ++id) {
      messages.push_back(
          {fmt::format(R"({{"id":{}}})", id),
           fmt::format(R"({{"op":"c","source":{{"ts_ms":{}}},"after":{{"id":{},"n":0}}}})",
                       1'704'067'200'000, id)});
    }
    return messages;
  }

  static std::string rows_of(Session& side) { return text_of(side, sql("TABLE t ORDER BY id")); }

  // But for the keys of tombstones.
  std::vector<std::string> archived() const {
    std::vector<std::string> lines;
    if (!exists(out / topic)) return lines;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(out / topic)) {
      if (!entry.is_regular_file() || entry.path().string().find("/_tombstones/") != kNowhere) {
        continue;
      }
      std::istringstream text(read_file(entry));
      for (std::string line; std::getline(text, line);) lines.push_back(line);
    }
    return lines;
  }

  void expect_archive_of_topic() const {
    EXPECT_THAT(archived(), UnorderedElementsAreArray(broker.values_of(topic)));
  }

  void drain_both_and_expect_everything() {
    expect_drained(sync());
    EXPECT_EQ(rows_of(to), rows_of(from));
    expect_drained(archive());
    expect_archive_of_topic();
  }

  static constexpr std::size_t kNowhere = std::string::npos;
  const Sql kTable = sql("CREATE TABLE t (id int PRIMARY KEY, n int)");
  KafkaBroker& broker = KafkaBroker::shared();
  Database source;
  Database target;
  pq::Connection from = source.connect();
  pq::Connection to = target.connect();
  const std::string prefix = source.name();
  const std::string topic = prefix + ".public.t";
  std::filesystem::path out = new_folder();
  std::string brokers = broker.brokers();
  Settings settings;
};

TEST_F(RealKafka, OnlyCommittedTransactionsAreLoadedAndArchived) {
  broker.create_topic(topic, 1);
  KafkaProducer producer(broker, prefix);
  // The broker writes a transaction's marker after it has answered.
  const auto wait_for_offset = [&](int end) {
    wait_until("the marker is written", [&] { return broker.offsets_of(topic, 0).second >= end; });
  };
  producer.send(topic, inserts(101, 103));
  producer.abort();
  producer.send(topic, inserts(1, 3));
  producer.commit();
  insert(1, 3);
  producer.send(topic, inserts(104, 106));
  producer.abort();
  wait_for_offset(12);
  drain_both_and_expect_everything();
  EXPECT_EQ(archived().size(), 3);

  // An open transaction holds back what others send after it, and a drain does not wait for it.
  producer.send(topic, inserts(4, 6));
  KafkaProducer(broker).send(topic, inserts(7, 7));
  drain_both_and_expect_everything();

  producer.commit();
  insert(4, 7);
  wait_for_offset(17);
  drain_both_and_expect_everything();
  EXPECT_EQ(archived().size(), 7);
}

TEST_F(RealKafka, ACompactedTopicStillGivesTheTable) {
  broker.create_topic(topic, 1,
                      {{"cleanup.policy", "compact"},
                       {"segment.ms", "1"},
                       {"min.cleanable.dirty.ratio", "0"},
                       {"min.compaction.lag.ms", "3600000"}});
  insert(101, 105);
  expect_drained(stream());
  from.execute(sql("TRUNCATE t"));
  insert(1, 20);
  expect_drained(stream());
  expect_drained(sync());

  from.execute(
      sql("UPDATE t SET n = 1; UPDATE t SET n = 2; UPDATE t SET id = -id WHERE id < 4;"
          "DELETE FROM t WHERE id > 15"));
  expect_drained(stream());
  // The newest segment is never compacted.
  insert(21, 21);
  expect_drained(stream());
  const std::size_t before = broker.values_of(topic).size();
  broker.configure_topic(topic, {{"min.compaction.lag.ms", "0"}});
  wait_until("the topic is compacted", [&] { return broker.values_of(topic).size() < before; });

  // For this target, only the tombstones are left of the deletes.
  drain_both_and_expect_everything();

  const Database late;
  pq::Connection late_db = late.connect();
  late_db.execute(kTable);
  expect_drained(sync(late));
  EXPECT_EQ(rows_of(late_db), rows_of(from));
}

TEST_F(RealKafka, RetentionThatPassesTheStoredOffsetStopsBothReaders) {
  constexpr std::chrono::hours kAge{2};
  broker.create_topic(topic, 1, {{"retention.ms", "-1"}});
  KafkaProducer producer(broker);
  producer.send(topic, inserts(1, 3), kAge);
  insert(1, 3);
  drain_both_and_expect_everything();

  producer.send(topic, inserts(4, 6), kAge);
  broker.configure_topic(topic, {{"retention.ms", "3600000"}});
  wait_until("retention has passed", [&] { return broker.offsets_of(topic, 0).first == 6; });
  for (const bool more : {false, true}) {
    SCOPED_TRACE(more ? "with later messages" : "while the topic is empty");
    if (more) producer.send(topic, inserts(7, 8));
    expect_stop(drain(sync()), "offset 3");
    expect_stop(drain(archive()), "offset 3");
  }
  EXPECT_EQ(rows_of(to), rows_of(from));
  EXPECT_EQ(archived().size(), 3);

  Command skipping = archive();
  skipping.emplace_back("--skip-missing");
  expect_drained(skipping);
  EXPECT_EQ(archived().size(), 5);
}

TEST_F(RealKafka, OffsetsAreNotAppliedToATopicThatWasMadeAgain) {
  broker.create_topic(topic, 1);
  KafkaProducer(broker).send(topic, inserts(1, 3));
  insert(1, 3);
  drain_both_and_expect_everything();

  broker.delete_topic(topic);
  broker.create_topic(topic, 1);
  KafkaProducer(broker).send(topic, inserts(11, 20));
  expect_stop(drain(sync()), "made again");
  expect_stop(drain(archive()), "made again");
  EXPECT_EQ(rows_of(to), rows_of(from));
  EXPECT_EQ(archived().size(), 3);
}

TEST_F(RealKafka, AStreamGoesOnAfterRetentionButNotIntoATopicThatWasMadeAgain) {
  insert(1, 3);
  expect_drained(stream());
  broker.configure_topic(topic, {{"retention.ms", "1"}});
  wait_until("retention has passed", [&] { return broker.offsets_of(topic, 0).first == 3; });
  insert(4, 4);
  expect_drained(stream());
  EXPECT_EQ(broker.offsets_of(topic, 0).second, 4);

  broker.delete_topic(topic);
  broker.create_topic(topic, 2);
  insert(5, 5);
  expect_stop(drain(stream()), "was deleted");
  Command anew = stream();
  anew.emplace_back("--start-over");
  expect_drained(anew);
  expect_drained(stream());
  drain_both_and_expect_everything();
}

TEST_F(RealKafka, RunningReadersNoticeATopicThatIsMadeAgain) {
  broker.create_topic(topic, 1);
  KafkaProducer(broker).send(topic, inserts(1, 3));
  insert(1, 3);
  const std::filesystem::path log = new_folder() / "log";
  Process loading(sync(), log, log);
  Program archiving(archive());
  wait_until("both have read", [&] { return rows_of(to) == rows_of(from) && !archived().empty(); });

  // So that they never see the topic missing, or shorter than it was.
  loading.signal(SIGSTOP);
  archiving.signal(SIGSTOP);
  const auto replace = [&] {
    broker.delete_topic(topic);
    broker.create_topic(topic, 1);
    KafkaProducer(broker).send(topic, inserts(11, 20));
  };
  EXPECT_NO_THROW(replace());
  loading.signal(SIGCONT);
  archiving.signal(SIGCONT);

  wait_until("sync has noticed or gone on", [&] {
    return read_file(log).find("made again") != kNowhere || rows_of(to) != rows_of(from);
  });
  EXPECT_EQ(rows_of(to), rows_of(from)) << read_file(log);
  wait_until("archive has ended or gone on",
             [&] { return !archiving.running() || archived().size() > 3; });
  archiving.signal(SIGTERM);
  expect_stop(archiving.finish(), "made again");
  EXPECT_EQ(archived().size(), 3);
}

TEST_F(RealKafka, AKeysNewestValueWinsWhenTheTopicGainsPartitions) {
  broker.create_topic(topic, 2);
  insert(1, 40);
  expect_drained(stream());
  drain_both_and_expect_everything();

  from.execute(sql("UPDATE t SET n = 1"));
  expect_drained(stream());
  broker.grow_topic(topic, 5);
  from.execute(sql("UPDATE t SET n = 2; DELETE FROM t WHERE id % 4 = 0"));
  expect_drained(stream());
  drain_both_and_expect_everything();
}

TEST_F(RealKafka, EachToolLogsInWithPlainAndScram) {
  int id = 0;
  for (const char* mechanism : {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}) {
    SCOPED_TRACE(mechanism);
    log_in(mechanism);
    ++id;
    insert(id, id);
    expect_drained(stream());
    drain_both_and_expect_everything();
  }
}

TEST_F(RealKafka, AWrongPasswordOrARefusedTopicFailsAndLosesNothing) {
  broker.create_topic(topic, 1);
  expect_drained(stream());
  insert(1, 3);
  const auto expect_refusals = [&](const std::string& pattern) {
    std::list<Program> programs;
    for (Command command : {stream(), sync(), archive()}) {
      command.insert(command.end(), {"--drain", "--give-up-after", "2"});
      programs.emplace_back(command);
    }
    for (Program& program : programs) expect_stop(program.finish(), pattern);
  };
  broker.deny_user(topic);
  log_in("SCRAM-SHA-256", fmt::format("not-{}", KafkaBroker::kPassword));
  expect_refusals("[Aa]uthentication");
  log_in("SCRAM-SHA-256");
  expect_refusals("[Aa]uthoriz");

  brokers = broker.brokers();
  settings.clear();
  expect_drained(stream());
  drain_both_and_expect_everything();
}

TEST_F(RealKafka, AllThreeRideOutABrokerThatCrashesUnderWrites) {
  broker.create_topic(topic, 3);
  insert(1, 10);
  expect_drained(stream());
  Program streaming(stream());
  Program loading(sync());
  Program archiving(archive());
  std::size_t events = 10;
  const auto write = [&] {
    for (int round = 0; round < 5; ++round, events += 10) {
      from.execute(sql("UPDATE t SET n = n + 1"));
    }
  };
  const auto caught_up = [&] {
    for (Program* program : {&streaming, &loading, &archiving}) {
      if (!program->running()) throw std::runtime_error(program->finish().errors);
    }
    return rows_of(to) == rows_of(from) && archived().size() >= events;
  };
  write();
  wait_until("all three run", caught_up);

  write();
  broker.crash();
  write();
  broker.start();
  write();
  wait_until("all three have caught up", caught_up);
  for (Program* program : {&streaming, &loading, &archiving}) {
    program->signal(SIGTERM);
    const Outcome outcome = program->finish();
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
  }
  EXPECT_EQ(archived().size(), events);
  expect_archive_of_topic();
}

}  // namespace
}  // namespace cleave::test
