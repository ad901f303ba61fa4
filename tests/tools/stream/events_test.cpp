// What cleave stream writes and how it ends, with a server that has never loaded cleave.

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "support/database.h"
#include "support/mock_kafka.h"
#include "tools/stream/replay.h"
#include "tools/stream/stream_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class StreamEvents : public testing::Test {
 protected:
  StreamEvents() {
    db.execute(sql(R"(CREATE TABLE notes (id int PRIMARY KEY, n int, body text);
                      ALTER TABLE notes ALTER body SET STORAGE external;
                      CREATE PUBLICATION feed FOR ALL TABLES)"));
  }

  std::string drain(Command options = {}) {
    options.emplace_back("--drain");
    return output_of(stream_of(server.conninfo(), options));
  }

  std::string shown(const Sql& fields, const std::string& lines) {
    return text_of(db, sql("SELECT {} FROM {} ORDER BY line", fields, events_in(lines)));
  }

  Server server{{.settings = {{"shared_preload_libraries", ""}},
                 .hba = "local all postgres trust\nlocal all all scram-sha-256\n"}};
  pq::Connection db = server.connect();
};

TEST_F(StreamEvents, ShowUnchangedValuesKeyChangesAndTruncates) {
  db.execute(sql("INSERT INTO notes VALUES (1, 0, repeat('x', 5000))"));
  EXPECT_EQ(drain(), "");
  db.execute(sql(R"(UPDATE notes SET n = 1; UPDATE notes SET id = 2; DELETE FROM notes;
                    INSERT INTO notes VALUES (3); TRUNCATE notes)"));
  EXPECT_EQ(shown(sql("e->>'op', e->'before'->'id', e->'after'"), drain()),
            R"(u|NULL|{"n": 1, "id": 1, "body": "__debezium_unavailable_value"}
d|1|null
c|1|{"n": 1, "id": 2, "body": "__debezium_unavailable_value"}
d|2|null
c|NULL|{"n": null, "id": 3, "body": null}
t|NULL|null)");
  EXPECT_EQ(drain(), "");

  db.execute(sql(R"(ALTER TABLE notes REPLICA IDENTITY FULL;
                    INSERT INTO notes VALUES (1, 0, repeat('x', 5000));
                    UPDATE notes SET n = 1; TRUNCATE notes)"));
  EXPECT_EQ(shown(sql("e->'payload'->>'op', length(e->'payload'->'after'->>'body'),"
                      " e->'schema'->>'name'"),
                  drain({"--schemas", "--no-truncates", "--topic-prefix", "shop"})),
            "c|5000|shop.public.notes.Envelope\nu|5000|shop.public.notes.Envelope");
}

TEST_F(StreamEvents, EncodeARowAlikeInASnapshotAndInAChange) {
  db.execute(sql(R"(
      CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN day AS date;
      CREATE TABLE "Odd ""name" (a text, b bytea, c numeric, d day, e timestamptz, f mood[],
                                 g interval, h int GENERATED ALWAYS AS (1) STORED);
      ALTER DATABASE postgres SET DateStyle = 'German';
      ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo')"));
  const Sql insert = sql(R"(INSERT INTO "Odd ""name" VALUES (E'\t\\N"\n', 'hi', 1.50, '1970-01-03',
                                '2020-01-02 03:04+01', ARRAY['calm'::mood, NULL], '1 day'))");
  db.execute(insert);
  const std::string snapshot = drain({"--snapshot"});
  db.execute(insert);
  const std::string row =
      R"(Odd "name|{"a": "\t\\N\"\n", "b": "aGk=", "c": "1.50", "d": 2, )"
      R"("e": "2020-01-02T02:04:00.000000Z", "f": ["calm", null], "g": "P0Y0M1DT0H0M0S"})";
  const Sql fields = sql("e->>'op', e->'source'->>'table', e->'after'");
  EXPECT_EQ(shown(fields, snapshot), "r|" + row);
  EXPECT_EQ(shown(fields, drain()), "c|" + row);
}

TEST(StreamMockKafka, GivesBackWhatWasProduced) {
  MockKafka kafka;
  kafka.produce("topic", {{.key = "gone", .partition = 3}, {.value = "text"}});
  const std::vector<KafkaMessage> messages = kafka.messages("topic");
  ASSERT_EQ(messages.size(), 2);
  EXPECT_EQ(messages[0].value, "text");
  EXPECT_EQ(messages[1].key, "gone");
  EXPECT_FALSE(messages[1].value);
}

TEST_F(StreamEvents, ReachKafkaWithKeysTombstonesAndATruncateInEachPartition) {
  MockKafka kafka;
  drain();
  db.execute(sql("INSERT INTO notes VALUES (1); UPDATE notes SET id = 2; TRUNCATE notes"));
  EXPECT_EQ(drain({"--brokers", kafka.brokers()}), "");
  std::map<std::string, std::string> by_key;
  for (const KafkaMessage& message : kafka.messages("cleave.public.notes")) {
    std::string& seen = by_key[message.key.value_or("none")];
    seen += message.value ? shown(sql("e->>'op'"), *message.value) : "tombstone";
    for (const auto& [name, value] : message.headers) seen += fmt::format(" {}={}", name, value);
    seen += ';';
  }
  EXPECT_EQ(by_key[R"({"id":1})"],
            R"(c;d __debezium.newkey={"id":2};tombstone __debezium.newkey={"id":2};)");
  EXPECT_EQ(by_key[R"({"id":2})"], R"(c __debezium.oldkey={"id":1};)");
  EXPECT_EQ(by_key["{}"], "t;t;t;t;");
}

TEST_F(StreamEvents, ComeAgainAtTheSamePositionsUnlessTheirTransactionWasDelivered) {
  MockKafka kafka;
  drain();
  db.execute(sql("INSERT INTO notes VALUES (1, 0, 'small'), (2, 0, repeat('x', 5000))"));
  db.execute(sql("SELECT pg_copy_logical_replication_slot('cleave_stream_feed', 'twin')"));
  const Outcome refused =
      Program(stream_of(server.conninfo(), {"--drain", "--brokers", kafka.brokers(), "--kafka",
                                            "message.max.bytes=2000"}))
          .finish();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("max.message.bytes"));

  const std::string again = drain();
  EXPECT_EQ(shown(sql("e->'after'->'id', e->'source'->'index'"), again), "1|1\n2|2");
  const Sql source = sql("(e->'source') - 'stream'");
  EXPECT_EQ(shown(source, again), shown(source, drain({"--slot", "twin"})));
}

TEST_F(StreamEvents, AreNotConfirmedWhileKafkaIsDown) {
  MockKafka kafka;
  drain();
  Program stream(stream_of(server.conninfo(), {"--brokers", kafka.brokers()}));
  wait_until(db, sql("SELECT active FROM pg_replication_slots"));
  kafka.set_up(false);
  db.execute(sql("INSERT INTO notes VALUES (1)"));
  const Lsn end = db.value<Lsn>(sql("SELECT pg_current_wal_flush_lsn()"));
  wait_until(db, sql("SELECT sent_lsn >= {} FROM pg_stat_replication", end));
  const Text sent{db.value<std::string>(sql("SELECT now()"))};
  wait_until(db,
             sql("SELECT reply_time > {}::timestamptz + '0.3 s' FROM pg_stat_replication", sent));
  const Sql confirmed = sql("SELECT confirmed_flush_lsn >= {} FROM pg_replication_slots", end);
  EXPECT_FALSE(db.value<bool>(confirmed));
  kafka.set_up(true);
  wait_until(db, confirmed);
  EXPECT_EQ(kafka.messages("cleave.public.notes").size(), 1);
  stream.signal(SIGTERM);
  EXPECT_EQ(stream.finish().status, 0);
}

TEST_F(StreamEvents, BeginAnewWithATruncateAfterAnInterruptedSnapshot) {
  db.execute(sql("INSERT INTO notes SELECT generate_series(1, 20000)"));
  const auto piped_to = [&](const std::string& reader) {
    Command command{"bash", "-o", "pipefail", "-c", R"("$@" | )" + reader, "bash"};
    std::ranges::copy(stream_of(server.conninfo(), {"--snapshot", "--drain"}),
                      std::back_inserter(command));
    return Program(command).finish();
  };
  const Outcome cut = piped_to("head -n 1");
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.errors, HasSubstr("cannot write the output"));
  wait_until(db, sql("SELECT count(*) = 0 FROM pg_replication_slots WHERE temporary"));

  db.execute(sql("DELETE FROM notes WHERE id <> 2"));
  const Outcome whole = piped_to("cat");
  EXPECT_EQ(whole.status, 0);
  EXPECT_EQ(shown(sql("e->>'op', e->'after'->'id'"), whole.output), "t|NULL\nr|2");
  EXPECT_EQ(text_of(db, sql("SELECT slot_name FROM pg_replication_slots")), "cleave_stream_feed");
}

TEST_F(StreamEvents, AreNotCalledDrainedAfterASignal) {
  pq::Connection writer = server.connect();
  writer.execute(sql("BEGIN; INSERT INTO notes VALUES (1)"));
  Program stream(stream_of(server.conninfo(), {"--drain"}));
  wait_until(db, sql("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted"));
  stream.signal(SIGTERM);
  const Outcome outcome = stream.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("stopped before the source was drained"));
}

TEST_F(StreamEvents, GiveWayToAnErrorThatNamesTheCauseAndNoPassword) {
  db.execute(sql("CREATE ROLE reader LOGIN PASSWORD 'sesame'; DROP PUBLICATION feed"));
  const std::string good = server.conninfo();
  const std::string reader = server.conninfo("postgres", "reader");
  const auto expect = [](const Command& command, int status, const char* cause) {
    const Outcome outcome = Program(command).finish();
    EXPECT_EQ(outcome.status, status) << outcome.errors;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
    EXPECT_THAT(outcome.errors, Not(HasSubstr("sesame")));
    EXPECT_EQ(outcome.output, "");
  };
  expect(stream_of(reader + " password=sesame"), 1, R"(publication "feed" does not exist)");
  db.execute(sql("CREATE PUBLICATION feed"));
  expect(stream_of(reader + " password=sesame"), 1, "ALTER ROLE reader REPLICATION");
  expect(stream_of(reader + " password=sesame2"), 1, "password authentication failed");
  expect(stream_of(reader + " password=open sesame"), 2, "not a valid connection string");
  expect(stream_of(good, {"password=sesame"}), 2, "too many arguments");
  expect(stream_of(good, {"--password=sesame"}), 2, "unknown option --password");
  expect(stream_of(good, {"--slot", "No"}), 2, "--slot takes");
  expect(stream_of(good, {"--kafka", "sasl.password=sesame"}), 2, "need --brokers");
  expect({"cleave", "stream", "--source", good}, 2, "--publication is required");
  expect({"cleave"}, 2, "no command given");
  EXPECT_EQ(text_of(db, sql("SELECT slot_name FROM pg_replication_slots")), "");
}

}  // namespace
}  // namespace cleave::test
