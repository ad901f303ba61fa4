// cleave beside Debezium's own connector, on the tables and changes in tests/peers.

#include "support/debezium.h"

#include <gmock/gmock.h>

#include <regex>
#include <sstream>

#include "tools/stream/stream_command.h"
#include "tools/sync/sync_command.h"

namespace cleave::test {
namespace {

void run_file(const Database& database, const std::string& name) {
  output_of({"psql", "-Xq", "-vON_ERROR_STOP=1", "-f", "tests/peers/" + name, database.conninfo()});
}

// The topics of both: "cleave", Debezium's "usual", and its "strings", which cleave stream follows.
struct Recording {
  Recording() {
    run_file(source, "tables.sql");
    // Without a schema, which has the prefix, both keys are the same bytes and share a partition.
    for (const char* prefix : {"plain-cleave", "plain-strings"}) {
      broker.create_topic(fmt::format("{}.public.keyed", prefix), 3);
    }
    const Settings usual{{"skipped.operations", "none"}, {"table.exclude.list", "public.samples"}};
    Settings strings{{"decimal.handling.mode", "string"}, {"interval.handling.mode", "string"}};
    strings.insert(usual.begin(), usual.end());
    DebeziumConnectors debezium(source, broker, {{"usual", usual}, {"strings", strings}});
    stream();
    debezium.wait_for("public.finish", 1);
    run_file(source, "changes.sql");
    stream();
    debezium.wait_for("public.finish", 2);
  }

  void stream() const {
    for (Command options : {Command{"--topic-prefix=cleave", "--slot=schemas", "--schemas"},
                            Command{"--topic-prefix=plain-cleave", "--slot=plain"}}) {
      options.insert(options.end(), {"--snapshot", "--drain", "--brokers", broker.brokers()});
      output_of(stream_of(source.conninfo(), options));
    }
  }

  KafkaBroker& broker = KafkaBroker::shared();
  Database source;
};

// The lines that match none of the patterns in a file.
std::string unexplained(const std::vector<std::string>& lines, const std::string& file) {
  std::vector<std::regex> patterns;
  std::istringstream text(read_file("tests/peers/" + file));
  for (std::string line; std::getline(text, line);) {
    if (!line.empty() && line.front() != '#') patterns.emplace_back(line);
  }
  std::string rest;
  for (const std::string& line : lines) {
    const auto explains = [&](const std::regex& pattern) { return regex_search(line, pattern); };
    if (std::ranges::none_of(patterns, explains)) rest += line + "\n";
  }
  return rest;
}

// Of each row of every_type, the text of its one value.
std::map<std::string, std::string> samples_of(Session& side) {
  const Sql rows =
      sql("FROM every_type t, coalesce(hstore(t) -> split_part(id, ' ', 2), 'NULL') v"
          " WHERE hstore(t) ? split_part(id, ' ', 2) ORDER BY id");
  const auto ids = side.values<std::string>(sql("SELECT id {}", rows));
  const auto values = side.values<std::string>(sql("SELECT v {}", rows));
  std::map<std::string, std::string> samples;
  for (std::size_t at = 0; at < ids.size(); ++at) samples[ids[at]] = values[at];
  return samples;
}

class RealDebezium : public testing::Test {
 protected:
  static void TearDownTestSuite() { recording.reset(); }

  RealDebezium() {
    if (!recording) recording.emplace();
  }

  // What sync makes of a connector's topics differs from the source only by losses.txt.
  static void expect_loaded(const std::string& prefix, const std::string& decimals) {
    const Database target;
    run_file(target, "tables.sql");
    run_file(target, "target.sql");
    const std::vector<std::string> others{"keyed",   "whole",   "toasted",
                                          "indexed", "shifted", "emptied"};
    std::vector<std::string> tables = others;
    tables.emplace_back("every_type");
    const Outcome outcome = drain(sync_of(target, recording->broker.brokers(), prefix, tables,
                                          {{"unreadable.messages", "dead_letter"},
                                           {"s.decimal.handling.mode", decimals},
                                           {"s.binary.handling.mode", "base64"}}));
    ASSERT_EQ(outcome.status, 0) << outcome.errors;

    pq::Connection from = recording->source.connect();
    pq::Connection to = target.connect();
    const auto original = samples_of(from);
    const auto loaded = samples_of(to);
    EXPECT_GT(loaded.size(), 500);
    EXPECT_EQ(text_of(to, sql("SELECT (SELECT count(*) FROM every_type) + count(*)"
                              " FROM cleave_sync.dead_letters WHERE topic ~ 'every_type'")),
              std::to_string(original.size()));
    std::vector<std::string> lines = to.values<std::string>(
        sql("SELECT concat(topic, ' refused ', coalesce(k -> 'payload', k) ->> 'id', ' | ',"
            " replace(cause, chr(10), ' '))"
            " FROM cleave_sync.dead_letters, CAST(convert_from(key, 'UTF8') AS jsonb) k"));
    for (const auto& [id, value] : loaded) {
      if (value == original.at(id)) continue;
      lines.push_back(fmt::format("{} {} | {} | {}", prefix, id, original.at(id), value));
    }
    EXPECT_EQ(unexplained(lines, "losses.txt"), "");
    for (const std::string& table : others) {
      const Sql rows =
          sql("SELECT left(t::text, 30), md5(t::text) FROM {} t ORDER BY 1, 2", Identifier{table});
      EXPECT_EQ(text_of(to, rows), text_of(from, rows)) << table;
    }
  }

  static inline std::optional<Recording> recording;
};

TEST_F(RealDebezium, StreamWritesWhatTheConnectorWrites) {
  const Outcome outcome = Program({"python3", "tests/peers/compare.py", recording->broker.brokers(),
                                   "strings", "cleave"})
                              .finish();
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
}

TEST_F(RealDebezium, KafkaConnectReadsEachValueOfTheStreamAsItsSchemaSays) {
  const Outcome outcome =
      Program({"scripts/java-peer", "ConnectReader", recording->broker.brokers(), "cleave.public."})
          .finish();
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
}

TEST_F(RealDebezium, SyncLoadsItsUsualMessages) { expect_loaded("usual", "precise"); }
TEST_F(RealDebezium, SyncLoadsThemWithoutSchemas) { expect_loaded("plain-usual", "precise"); }
TEST_F(RealDebezium, SyncLoadsItsStrings) { expect_loaded("strings", "string"); }
TEST_F(RealDebezium, SyncLoadsItsStringsWithoutSchemas) {
  expect_loaded("plain-strings", "string");
}

}  // namespace
}  // namespace cleave::test
