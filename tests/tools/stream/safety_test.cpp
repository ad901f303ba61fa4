// What cleave stream does when its slot, its topics or its source change under it.

#include <gmock/gmock.h>

#include <csignal>

#include "support/database.h"
#include "support/mock_kafka.h"
#include "support/sandbox.h"
#include "tools/stream/replay.h"
#include "tools/stream/stream_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class StreamSafety : public testing::Test {
 protected:
  StreamSafety() {
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR ALL TABLES"));
  }

  Outcome drain(Command options = {}) {
    options.emplace_back("--drain");
    return Program(stream_of(server.conninfo(), options)).finish();
  }

  Outcome to_kafka(Command options = {}) {
    options.insert(options.end(), {"--brokers", kafka.brokers()});
    return drain(options);
  }

  std::string shown(const Sql& fields, const std::string& lines) {
    return text_of(db, sql("SELECT {} FROM {} ORDER BY line", fields, events_in(lines)));
  }

  static void expect_refusal(const Outcome& outcome, const char* cause) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }

  // Runs the stream through each way to lose changes in its slot.
  void expect_losses_noticed(const std::function<Outcome(Command)>& run) {
    db.execute(sql("INSERT INTO t VALUES (1)"));
    ASSERT_EQ(run({"--snapshot"}).status, 0);
    ASSERT_EQ(run({"--snapshot"}).status, 0);
    db.execute(sql("INSERT INTO t VALUES (2)"));
    db.execute(
        sql("SELECT pg_replication_slot_advance('cleave_stream_feed', pg_current_wal_lsn())"));
    expect_refusal(run({}), "has moved on");
    db.execute(sql("SELECT pg_drop_replication_slot('cleave_stream_feed')"));
    expect_refusal(run({}), "is gone");
    expect_refusal(run({"--snapshot"}), "--start-over");
    db.execute(sql("SELECT pg_create_logical_replication_slot('cleave_stream_feed', 'pgoutput')"));
    expect_refusal(run({"--snapshot"}), "has moved on");
    EXPECT_EQ(run({"--snapshot", "--start-over"}).status, 0);
    EXPECT_EQ(run({"--snapshot", "--start-over"}).status, 0);
  }

  Server server{{.settings = {{"shared_preload_libraries", ""}}}};
  pq::Connection db = server.connect();
  MockKafka kafka;
};

TEST_F(StreamSafety, NoticesASlotThatIsGoneOrMovedWithKafka) {
  expect_losses_noticed([&](Command options) { return to_kafka(std::move(options)); });
  EXPECT_EQ(kafka.messages("cleave.public.t").size(), 1 + MockKafka::kPartitions + 2);
}

TEST_F(StreamSafety, NoticesASlotThatIsGoneOrMovedWithAFile) {
  const std::filesystem::path folder = new_folder();
  const auto run = [&](Command options) {
    options.emplace_back("--drain");
    std::filesystem::remove(folder / "log");
    const int status =
        Process(stream_of(server.conninfo(), options), folder / "out", folder / "log").wait();
    return Outcome{status, read_file(folder / "out"), read_file(folder / "log")};
  };
  expect_losses_noticed(run);
  const Sql fields = sql("e->>'op', e->'after'->'id'");
  EXPECT_EQ(shown(fields, run({}).output), "r|1\nt|NULL\nr|1\nr|2");

  db.execute(sql("SELECT pg_drop_replication_slot('cleave_stream_feed')"));
  write_file(folder / "out", "");
  EXPECT_EQ(shown(fields, run({"--snapshot"}).output), "r|1\nr|2");
}

TEST_F(StreamSafety, NoticesASlotThatIsGoneOrMovedWithAPipe) {
  const auto run = [&](const Command& options) {
    Command words{"bash", "-o", "pipefail", "-c", R"("$@" --drain | cat)", "-"};
    std::ranges::copy(stream_of(server.conninfo(), options), std::back_inserter(words));
    return Program(words).finish();
  };
  expect_losses_noticed(run);
  db.execute(sql("INSERT INTO t VALUES (3)"));
  EXPECT_EQ(drain({"--position-file", new_folder() / "position"}).status, 0);
  EXPECT_EQ(run({}).status, 0);
}

TEST_F(StreamSafety, StopsAtRowsWrittenWhileThePublicationWasGone) {
  drain();
  db.execute(sql("DROP PUBLICATION feed"));
  db.execute(sql("INSERT INTO t VALUES (1)"));
  db.execute(sql("CREATE PUBLICATION feed FOR ALL TABLES"));
  db.execute(sql("INSERT INTO t VALUES (2)"));
  for (int run = 0; run < 2; ++run) {
    const Outcome outcome = drain();
    expect_refusal(outcome, R"(publication "feed" did not exist)");
    EXPECT_EQ(outcome.output, "");
  }
}

TEST_F(StreamSafety, GivesNoTwoTablesOneTopic) {
  db.execute(
      sql(R"(CREATE TABLE "a.b" (id int PRIMARY KEY); CREATE TABLE a_b (id int PRIMARY KEY))"));
  expect_refusal(to_kafka(), "would share the topic");
  db.execute(sql(R"(DROP TABLE a_b; CREATE TABLE "a b" AS SELECT 1 AS id)"));
  const Command apart{"--snapshot", "--table-topic", R"(public."a.b"=dotted)"};
  EXPECT_EQ(to_kafka(apart).status, 0);

  db.execute(sql(R"(DROP TABLE "a b"; CREATE TABLE "a+b" AS SELECT 2 AS id)"));
  expect_refusal(to_kafka(apart), "has the records of another table");
  EXPECT_EQ(kafka.messages("cleave.public.a_b").size(), 1);
}

TEST_F(StreamSafety, SaysWhenTwoDatabasesShareATopicAndNamesEachInItsEvents) {
  db.execute(sql("INSERT INTO t VALUES (1)"));
  db.execute(sql("CREATE DATABASE west"));
  server.connect("west").execute(
      sql("CREATE TABLE t AS SELECT 2 AS id; CREATE PUBLICATION feed FOR TABLE t"));
  to_kafka({"--snapshot"});
  const Outcome west =
      Program(stream_of(server.conninfo("west"),
                        {"--snapshot", "--drain", "--slot", "west", "--brokers", kafka.brokers()}))
          .finish();
  EXPECT_EQ(west.status, 0);
  EXPECT_THAT(west.errors, HasSubstr(R"(from database "postgres")"));
  const std::vector<KafkaMessage> messages = kafka.messages("cleave.public.t");
  ASSERT_EQ(messages.size(), 2);
  const Sql stream = sql("e->'source'->>'stream'");
  EXPECT_NE(shown(stream, *messages[0].value), shown(stream, *messages[1].value));
}

// The mock's topics cannot grow, so the ledger is made to say that this one had two partitions.
TEST_F(StreamSafety, KeepsKeysInThePartitionsThatATopicHadAtFirst) {
  db.execute(sql("INSERT INTO t VALUES (0)"));
  to_kafka({"--snapshot"});
  KafkaMessage entry = kafka.messages("cleave.cleave-streams").at(0);
  ASSERT_TRUE(entry.value->starts_with("1\t4\t"));
  (*entry.value)[2] = '2';
  kafka.produce("cleave.cleave-streams", {entry});

  db.execute(sql("INSERT INTO t SELECT generate_series(1, 50); TRUNCATE t"));
  EXPECT_THAT(to_kafka().errors, HasSubstr("has gained partitions"));
  const std::vector<KafkaMessage> messages = kafka.messages("cleave.public.t");
  EXPECT_EQ(messages.size(), 1 + 50 + 2);
  for (const KafkaMessage& message : messages) {
    EXPECT_TRUE(message.partition < 2 || message.key == R"({"id":0})") << *message.key;
  }
}

TEST_F(StreamSafety, LetsTheServerShutDownWhileKafkaIsDown) {
  Program stream(stream_of(server.conninfo(), {"--brokers", kafka.brokers()}));
  wait_until(db, sql("SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'"));
  kafka.set_up(false);
  db.execute(sql("INSERT INTO t SELECT generate_series(1, 5)"));
  server.restart();
  kafka.set_up(true);
  wait_until("the rows are in Kafka",
             [&] { return kafka.messages("cleave.public.t").size() == 5; });
}

TEST_F(StreamSafety, IsInNobodysWayWhileItAsksAKafkaThatIsDownForATopic) {
  db.execute(sql("CREATE TABLE keyless (n int)"));
  Program stream(stream_of(server.conninfo(), {"--brokers", kafka.brokers()}));
  wait_until(db, sql("SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'"));
  kafka.set_up(false);
  db.execute(sql("INSERT INTO keyless VALUES (1)"));
  wait_until(db, sql("SELECT sent_lsn >= pg_current_wal_flush_lsn() FROM pg_stat_replication"));
  server.restart();
  stream.signal(SIGTERM);
  EXPECT_EQ(stream.finish().status, 0);
  kafka.set_up(true);
  EXPECT_EQ(to_kafka().status, 0);
  EXPECT_EQ(kafka.messages("cleave.public.keyless").size(), 1);
}

TEST_F(StreamSafety, NeverPassesForTheSynchronousStandby) {
  Program stream(stream_of(server.conninfo()));
  wait_until(db, sql("SELECT count(*) > 0 FROM pg_stat_replication WHERE flush_lsn IS NOT NULL"));
  db.execute(sql("ALTER SYSTEM SET synchronous_standby_names = '*'"));
  db.execute(sql("SELECT pg_reload_conf()"));
  wait_until(db, sql("SELECT count(*) > 0 FROM pg_stat_replication WHERE flush_lsn IS NULL"));

  pq::Connection writer = server.connect();
  writer.send(sql("INSERT INTO t VALUES (1)"));
  const Sql waits = sql("SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
  wait_until(db, waits);
  const Lsn end = db.value<Lsn>(sql("SELECT pg_current_wal_flush_lsn()"));
  wait_until(db, sql("SELECT confirmed_flush_lsn >= {} FROM pg_replication_slots", end));
  EXPECT_TRUE(db.value<bool>(waits));

  db.execute(sql("SET synchronous_commit = local; INSERT INTO t VALUES (2)"));
  wait_until("the row is written",
             [&] { return stream.output().find(R"("id":2)") != std::string::npos; });
  stream.signal(SIGTERM);
  EXPECT_EQ(shown(sql("e->'after'->'id'"), stream.finish().output), "1\n2");
  EXPECT_EQ(drain().output, "");
  EXPECT_TRUE(db.value<bool>(waits));
}

TEST_F(StreamSafety, MakesAFailoverSlotWhereTheServerHasThose) {
  drain();
  db.execute(sql("SELECT pg_create_logical_replication_slot('earlier', 'pgoutput')"));
  EXPECT_EQ(drain({"--slot", "earlier"}).status, 0);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM pg_replication_slots s"
                            " WHERE to_jsonb(s)->>'failover' IS DISTINCT FROM 'false'")),
            "2");
}

using StreamKeys = StreamSafety;

TEST_F(StreamKeys, AreInTheOrderOfTheirIndexAndNeverPartial) {
  db.execute(sql(R"(
      CREATE TABLE turned (a int, b int, c int, PRIMARY KEY (b, a) INCLUDE (c));
      CREATE TABLE indexed (id int PRIMARY KEY, a int NOT NULL, b int NOT NULL);
      CREATE UNIQUE INDEX i ON indexed (b, a); ALTER TABLE indexed REPLICA IDENTITY USING INDEX i;
      CREATE TABLE derived (a int, b int, g int GENERATED ALWAYS AS (b) STORED, PRIMARY KEY (a, g)))"));
  const Sql insert =
      sql("INSERT INTO turned VALUES (1, 2); INSERT INTO indexed VALUES (0, 1, 2);"
          "INSERT INTO derived VALUES (1, 2)");
  db.execute(insert);
  to_kafka({"--snapshot", "--no-truncates"});
  db.execute(sql("TRUNCATE turned, indexed, derived; {}", insert));
  to_kafka({"--no-truncates"});
  const auto keys = [&](const std::string& table) {
    std::string all;
    for (const auto& message : kafka.messages("cleave.public." + table))
      all += message.key.value_or("-");
    return all;
  };
  EXPECT_EQ(keys("turned"), R"({"b":2,"a":1}{"b":2,"a":1})");
  EXPECT_EQ(keys("indexed"), R"({"b":2,"a":1}{"b":2,"a":1})");
  EXPECT_EQ(keys("derived"), "--");

  // From 18 on, the server itself refuses such a delete.
  if (db.value<int>(sql("SHOW server_version_num")) >= 180000) return;
  db.execute(sql("DELETE FROM derived"));
  expect_refusal(to_kafka(), "does not say which row");
}

TEST_F(StreamKeys, ThatAreDeferrableLeaveEachKeyWithItsRow) {
  db.execute(sql(R"(CREATE TABLE d (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
                    ALTER TABLE d REPLICA IDENTITY FULL;
                    INSERT INTO d SELECT g, g FROM generate_series(1, 9) g)"));
  std::string lines = drain({"--snapshot"}).output;
  for (const char* change :
       {"UPDATE d SET id = id + 1", "UPDATE d SET id = 12 - id",
        "UPDATE d SET id = 3 WHERE id = 2; UPDATE d SET id = 20 WHERE v = '9'",
        "INSERT INTO d VALUES (4, 'new'); DELETE FROM d WHERE id = 4 AND v <> 'new'",
        "INSERT INTO d VALUES (5, 'passing'); ANALYZE d; DELETE FROM d WHERE v = 'passing'",
        "INSERT INTO d TABLE d; DELETE FROM d WHERE ctid IN (SELECT min(ctid) FROM d GROUP BY id)",
        "UPDATE d SET v = repeat(id::text, 4000000) WHERE id < 7; UPDATE d SET v=md5(v), id=-id"}) {
    db.execute(Sql::verbatim(change));
    lines += drain().output;
    EXPECT_EQ(text_of(db, sql(R"(SELECT id, v FROM (
                  SELECT DISTINCT ON (1) coalesce(e->'after'->>'id', e->'before'->>'id')::int AS id,
                         e->'after'->>'v' AS v FROM {} ORDER BY 1, line DESC) last WHERE v IS NOT NULL)",
                              events_in(lines))),
              text_of(db, sql("TABLE d ORDER BY 1")))
        << change;
  }
}

TEST_F(StreamKeys, ThatAreNewComeWithTheLargeValuesOfTheirRows) {
  db.execute(sql(R"(CREATE EXTENSION citext;
                    CREATE TABLE big (id int, name citext DEFAULT 'it''s', body text, PRIMARY KEY (id, name));
                    ALTER TABLE big ALTER body SET STORAGE external;
                    INSERT INTO big (id, body) SELECT g, repeat('x', 5000) FROM generate_series(-3, -1) g;
                    DROP PUBLICATION feed; CREATE PUBLICATION feed FOR TABLE big WHERE (id > 0))"));
  drain();
  const auto events_of = [&](std::initializer_list<const char*> transactions) {
    for (const char* each : transactions) db.execute(Sql::verbatim(each));
    return shown(sql("e->>'op', e->'after'->'id', length(e->'after'->>'body')"), drain().output);
  };
  EXPECT_EQ(events_of({"UPDATE big SET id = 1 WHERE id = -1"}), "c|1|5000");
  EXPECT_EQ(events_of({"UPDATE big SET id = 2 WHERE id = 1"}), "d|NULL|NULL\nc|2|5000");
  // A later value is not passed off as the one that the row had when its key changed.
  EXPECT_EQ(
      events_of({"UPDATE big SET id = 3 WHERE id = 2", "UPDATE big SET body = 'y' WHERE id = 3"}),
      "d|NULL|NULL\nc|3|28\nu|3|1");
  EXPECT_EQ(events_of({"UPDATE big SET id = 4 WHERE id = -2", "DELETE FROM big WHERE id = 4"}),
            "u|4|28\nd|NULL|NULL");

  db.execute(sql("CREATE ROLE blind LOGIN REPLICATION; UPDATE big SET id = 5 WHERE id = -3"));
  expect_refusal(Program(stream_of(server.conninfo("postgres", "blind"), {"--drain"})).finish(),
                 "cannot read the large values");
  EXPECT_EQ(events_of({}), "c|5|5000");
}

}  // namespace
}  // namespace cleave::test
