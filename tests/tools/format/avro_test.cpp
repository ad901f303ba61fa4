// Avro with a schema registry: what cleave stream writes, and what cleave sync reads.

#include <sstream>

#include "tools/format/bytes.h"
#include "tools/format/test_registry.h"
#include "tools/stream/stream_command.h"
#include "tools/sync/fixture.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

std::string from_hex(const std::string& hex) {
  std::string bytes;
  EXPECT_TRUE(format::read_hex(hex, bytes));
  return bytes;
}

class AvroSync : public Sync {
 protected:
  AvroSync() {
    db.execute(sql(R"(ALTER TABLE t ADD "unit price" numeric, ADD "1st" timestamp, ADD day date,
                          ADD mood text, ADD doc jsonb, ADD ratios real[], ADD hash bytea)"));
    std::istringstream lines(read_file("tests/cases/avro/messages.txt"));
    for (std::string key, value; lines >> key >> value;)
      messages.push_back({from_hex(key), from_hex(value)});
    messages.push_back({messages.back().key, std::nullopt});
  }

  static Settings with(TestRegistry& registry) {
    registry.add("key", read_file("tests/cases/avro/key.avsc"));
    registry.add("a source", read_file("tests/cases/avro/source.avsc"));
    registry.add("value", read_file("tests/cases/avro/envelope.avsc"),
                 R"(,"references":[{"name":"Source","subject":"a source","version":1}])");
    return {{"s.type", "debezium"}, {"s.schema.registry.url", registry.url()}};
  }

  const std::string expected =
      R"(1|NULL|-12.34|1969-12-31 23:59:59.999999|1969-12-31|glad|{"a": "b", "é": null}|)"
      R"({0.1,NULL,NaN,-Infinity}|\x00ff)";
  std::vector<KafkaMessage> messages;
};

TEST_F(AvroSync, LoadsWhatAnotherImplementationWroteThroughAnOutage) {
  TestRegistry registry;
  Settings settings = with(registry);
  kafka.produce(topic, messages);
  expect_failure(drain({{"s.type", "debezium"}}), "schema.registry.url");
  registry.failures = 3;
  settings["unreadable.messages"] = "dead_letter";
  expect_drained(settings);
  EXPECT_EQ(rows(), expected);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM cleave_sync.dead_letters")), "0");
}

TEST_F(AvroSync, ShowsThatItWaitsForTheRegistry) {
  TestRegistry registry;
  registry.failures = 1'000'000;
  kafka.produce(topic, messages);
  const Process process(command(with(registry)), folder / "log", folder / "log");
  wait_until("it waits", [&] { return registry.failures < 999'999; });
  EXPECT_THAT(get("/metrics"), HasSubstr(R"(up{source="s",pipeline="src.shop.t"} 0)"));
  EXPECT_THAT(get("/s"), HasSubstr("schema registry"));
  registry.failures = 0;
  wait_until_loaded(static_cast<int>(messages.size()));
  EXPECT_THAT(get("/metrics"), HasSubstr(R"(up{source="s",pipeline="src.shop.t"} 1)"));
}

TEST_F(AvroSync, StopsAtARegistryThatItCannotTrustOrThatRefusesIt) {
  TestRegistry registry(/*secure=*/true);
  Settings settings = with(registry);
  settings["unreadable.messages"] = "dead_letter";
  settings["s.schema.registry.basic.auth.user.info"] = "stranger:hunter2";
  kafka.produce(topic, messages);
  expect_failure(drain(settings), "cannot use TLS");
  settings["s.schema.registry.ssl.ca.location"] = registry.certificate();
  expect_failure(drain(settings), "status 401");
  settings.erase("s.schema.registry.basic.auth.user.info");
  settings["s.schema.registry.url"] = std::string(registry.url()).insert(8, "cleave:hunter2@");
  EXPECT_THAT(drain(settings).errors, Not(HasSubstr("hunter2")));
  EXPECT_EQ(rows(), expected);
}

TEST_F(AvroSync, SetsAsideEveryValueThatIsCutShortOrTooLong) {
  TestRegistry registry;
  Settings settings = with(registry);
  settings["unreadable.messages"] = "dead_letter";
  const KafkaMessage whole = messages.front();
  // Also an unknown schema, and the longest and a negative length of the last string.
  const std::string head = whole.value->substr(0, whole.value->size() - 2);
  std::vector<KafkaMessage> broken{{whole.key, *whole.value + 'x'},
                                   {whole.key, from_hex("000000006300")},
                                   {whole.key, head + from_hex("feffffffffffffffff01")},
                                   {whole.key, head + from_hex("01")}};
  for (std::size_t size = 1; size < whole.value->size(); ++size)
    broken.push_back({whole.key, whole.value->substr(0, size)});
  kafka.produce(topic, broken);
  kafka.produce(topic, messages);
  expect_drained(settings);
  EXPECT_EQ(rows(), expected);
  EXPECT_EQ(db.value<std::size_t>(sql("SELECT count(*) FROM cleave_sync.dead_letters")),
            broken.size());
}

class AvroStream : public Sync {
 protected:
  void create(const Sql& columns) {
    db.execute(sql("DROP TABLE t; CREATE TABLE t ({})", columns));
    source.execute(
        sql("CREATE SCHEMA shop; SET search_path = shop; CREATE TABLE t ({});"
            "CREATE PUBLICATION feed FOR TABLE t",
            columns));
    ASSERT_EQ(stream().status, 0);
  }

  Outcome stream() {
    return Program(stream_of(origin.conninfo(),
                             {"--drain", "--brokers", kafka.brokers(), "--topic-prefix", "src",
                              "--schema-registry", registry.url()}))
        .finish();
  }

  void expect_same_after(const Sql& changes) {
    source.execute(changes);
    const Outcome outcome = stream();
    ASSERT_EQ(outcome.status, 0) << outcome.errors;
    expect_drained({{"s.type", "debezium"}, {"s.schema.registry.url", registry.url()}});
    EXPECT_EQ(rows(), text_of(source, sql("SELECT * FROM t ORDER BY 1")));
  }

  TestRegistry registry;
  Database origin;
  pq::Connection source = origin.connect();
};

TEST_F(AvroStream, IsReadBackEqualAlsoWhereDebeziumsTypesFallShort) {
  create(sql(R"(id int PRIMARY KEY, "größe" smallint, "gr__e" bigint, "1" real, d float8, n numeric,
                b bytea, s text, j jsonb, at timestamptz, ts timestamp(3), day date, span interval,
                bits bit(10), flag bool, p point, u uuid, list int[], flags bool[], big text)"));
  source.execute(sql("ALTER TABLE t ALTER big SET STORAGE EXTERNAL"));
  expect_same_after(sql(R"(
      INSERT INTO t VALUES (1, -32768, -9223372036854775808, 0.1, '-0', 1.10, '\x00ff', E'"é\n', '{"a": 1}',
          '2020-01-02 03:04:05.678901+00', '1969-01-01 00:00:00.001', '0044-03-15 BC', '1 mon -2 s', '1000000001',
          true, '(1.5,-2)', gen_random_uuid(), '{1,NULL}', '{t}', repeat('x', 9000));
      INSERT INTO t (id) VALUES (2), (3);
      INSERT INTO t (id, "1", d, b, s, list) VALUES (4, 'NaN', '-Infinity', '', '', ARRAY[]::int[]))"));
  ASSERT_THAT(registry.versions(topic + "-value"), SizeIs(1));
  const std::string schema = registry.versions(topic + "-value").front();
  EXPECT_THAT(schema, HasSubstr(R"({"name":"day","type":["null",{"type":"int","connect.version":1,)"
                                R"("connect.name":"io.debezium.time.Date"}],"default":null})"));
  EXPECT_THAT(
      schema,
      HasSubstr(R"({"name":"gr__e_","type":["null",{"type":"int","connect.type":"int16"}])"));
  expect_same_after(sql(R"(
      UPDATE t SET id = 9 WHERE id = 1; DELETE FROM t WHERE id = 2;
      INSERT INTO t (id, n, list, flags, day) VALUES (5, 'NaN', '{{1,2},{3,4}}', '[0:0]={f}', 'infinity'))"));
  EXPECT_THAT(registry.versions(topic + "-value"), SizeIs(2));
  EXPECT_THAT(registry.versions(topic + "-key"), SizeIs(1));
  int tombstones = 0;
  for (const KafkaMessage& message : kafka.messages(topic)) {
    EXPECT_EQ(message.key.value().front(), '\0');
    tombstones += message.value ? 0 : 1;
  }
  EXPECT_EQ(tombstones, 2);
}

TEST_F(AvroStream, FollowsANewColumnAndATruncateAndLosesNothingToARefusal) {
  create(sql("id int PRIMARY KEY, n int"));
  registry.failures = 2;
  expect_same_after(sql("INSERT INTO t VALUES (1, 1)"));
  registry.strict = true;
  source.execute(sql("TRUNCATE t; INSERT INTO t VALUES (2, 2)"));
  for (Session* end : {&source, &db}) end->execute(sql("ALTER TABLE t ADD more text"));
  source.execute(sql("INSERT INTO t VALUES (3, 3, 'new')"));
  expect_failure(stream(), "is incompatible");
  registry.strict = false;
  expect_same_after(sql("INSERT INTO t VALUES (4, 4, 'newer')"));
  EXPECT_THAT(registry.versions(topic + "-value"), SizeIs(2));
  EXPECT_THAT(registry.versions(topic + "-key"), SizeIs(1));
}

}  // namespace
}  // namespace cleave::test
