// Messages whose tables, columns or keys are not quite the target's.

#include <array>

#include "tools/sync/fixture.h"

namespace cleave::test {
namespace {

KafkaMessage change(std::string_view operation, const std::string& key, std::string_view row,
                    int partition = 0) {
  return {key,
          fmt::format(R"({{"op":"{}","{}":{}}})", operation, operation == "d" ? "before" : "after",
                      row),
          partition};
}

const Settings kDebezium{{"s.type", "debezium"}, {"s.decimal.handling.mode", "string"}};

TEST_F(Sync, StopsAtANewColumnUntilItIsAddedOrIgnored) {
  kafka.produce(topic, {created(1, 0), change("c", R"({"id":2})", R"({"id":2,"n":0,"note":"a"})")});
  expect_failure(drain({{"s.type", "debezium"}, {"unreadable.messages", "dead_letter"}}),
                 R"(offset 1: table "public"."t" has no column for field "note")");
  EXPECT_EQ(rows(), "1|0");
  expect_drained({{"s.type", "debezium"}, {"s.ignored.fields", "shop.t.x, shop.t.note"}});
  EXPECT_EQ(rows(), "1|0\n2|0");

  db.execute(sql("DELETE FROM cleave_sync.offsets; ALTER TABLE t ADD note text"));
  expect_drained(kDebezium);
  EXPECT_EQ(rows(), "1|0|NULL\n2|0|a");
  kafka.produce(topic, {created(3, 0)});
  expect_failure(drain(kDebezium), R"(no field for column "note")");
}

TEST_F(Sync, FillsAColumnThatNoFieldMatchesOnlyWhenTold) {
  db.execute(sql("ALTER TABLE t ADD note text"));
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  expect_failure(drain(), R"(no field for column "note")");
  EXPECT_EQ(rows(), "");
  expect_drained({{"s.optional.columns", "shop.t.note"}});
  EXPECT_EQ(rows(), "1|1|NULL");
}

TEST_F(Sync, DoesNotPassOverAMappingThatNearlyMatches) {
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  expect_failure(drain({}, "shop.T = public.t"), R"(s.properties:1: the mapping has "shop.T")");
  expect_failure(drain({}, "shop.* = public.t"), "no patterns");
  EXPECT_EQ(drain({}, "# joined\n\uFEFF`shop`.`t` = public.t").status, 0);
  EXPECT_EQ(rows(), "1|1");
}

TEST_F(Sync, DoesNotMixTwoTablesThatHaveOneTopic) {
  const auto of = [](std::string_view table, int id) {
    return KafkaMessage{"{}", fmt::format(R"({{"op":"c","after":{{"id":{},"n":0}},)"
                                          R"("source":{{"db":"d","schema":"shop","table":"{}"}}}})",
                                          id, table)};
  };
  kafka.produce("src.shop.__", {of("订单", 1), of("routed", 2), of("用户", 3)});
  expect_failure(drain(kDebezium, "shop.订单 = public.t\nshop.用户 = public.t"), "have one topic");
  expect_failure(drain(kDebezium, "shop.订单 = public.t"),
                 R"(offset 2: the mapping has "shop.订单", but the message is of "shop.用户")");
  EXPECT_EQ(rows(), "1|0\n2|0");
}

TEST_F(Sync, HoldsDocumentsToTheColumnsToo) {
  const auto of = [](std::string_view members) {
    return KafkaMessage{
        R"({"id":"1"})",
        fmt::format(R"({{"op":"u","source":{{"connector":"mongodb"}},{}}})", members)};
  };
  kafka.produce(topic, {of(R"("after":"{\"_id\":1}")")});
  expect_failure(drain(kDebezium), R"(no field for column "n")");
  kafka.produce(topic, {of(R"("after":"{\"_id\":1,\"n\":2,\"a\":3}")"),
                        of(R"("updateDescription":{"updatedFields":"{\"b.c\":4,\"n\":5}"})")});
  expect_failure(drain(kDebezium), R"(no column for field "a")");
  expect_failure(drain({{"s.type", "debezium"}, {"s.ignored.fields", "shop.t.a"}}),
                 R"(no column for field "b")");
  expect_drained({{"s.type", "debezium"}, {"s.ignored.fields", "shop.t.*"}});
  EXPECT_EQ(rows(), "1|5");
}

TEST_F(Sync, KnowsRowsByTheSourcesKey) {
  kafka.produce(topic, {change("c", R"({"n":1,"id":1})", R"({"id":1,"n":1})", 3)});
  kafka.produce(topic, {change("d", R"({"n":1,"id":1})", R"({"id":1,"n":1})", 3),
                        change("c", R"({"n":2,"id":1})", R"({"id":1,"n":2})", 0)});
  expect_drained({{"s.type", "debezium"}, {"merge.batch.size", "1"}});
  EXPECT_EQ(rows(), "1|2");
  kafka.produce(topic, {change("c", R"({"n":3,"id":1})", R"({"id":1,"n":3})", 1)});
  expect_failure(drain(kDebezium), "duplicate key");
  EXPECT_EQ(rows(), "1|2");

  db.execute(sql("CREATE UNIQUE INDEX ON t (n); INSERT INTO t VALUES (5, 5)"));
  kafka.produce("index.shop.t", {change("d", R"({"n":2})", R"({"n":2})"),
                                 change("u", R"({"n":5})", R"({"id":6,"n":5})")});
  expect_drained({{"s.type", "debezium"}, {"s.namespace", "index"}});
  EXPECT_EQ(rows(), "6|5");
}

TEST_F(Sync, TakesEqualKeysForOneHoweverTheyAreSpelled) {
  db.execute(sql("CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside"));
  const std::vector<std::array<std::string, 3>> kinds{
      {"numeric", "1.0", "1.00"},
      {"numeric(5, 1)", "1.04", "1.01"},
      {"aside.citext", "Ann", "ANN"},
      {"timestamptz", "2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00Z"}};
  for (const auto& [type, one, other] : kinds) {
    SCOPED_TRACE(type);
    db.execute(sql("DROP TABLE t; CREATE TABLE t (id {} PRIMARY KEY, n int)", Sql::verbatim(type)));
    const auto of = [](std::string_view operation, const std::string& id, int n, int partition) {
      return change(operation, fmt::format(R"({{"id":"{}"}})", id),
                    fmt::format(R"({{"id":"{}","n":{}}})", id, n), partition);
    };
    Settings settings = kDebezium;
    const std::string space = settings["s.namespace"] = std::to_string(++produced);
    const auto after = [&](const std::vector<KafkaMessage>& messages) {
      kafka.produce(space + ".shop.t", messages);
      expect_drained(settings);
      return text_of(db, sql("SELECT n FROM t"));
    };
    EXPECT_EQ(after({of("c", one, 1, 0), of("u", other, 2, 0), of("u", one, 3, 0)}), "3");
    EXPECT_EQ(after({of("d", one, 3, 1), of("c", other, 4, 0)}), "4");
    EXPECT_EQ(after({of("u", other, 5, 0), of("d", one, 5, 0)}), "");
  }
}

TEST_F(Sync, DeletesByATombstoneThatHasLostItsDelete) {
  kafka.produce(topic, {created(1, 0), created(2, 0), {R"({"id":1})", std::nullopt, 0}});
  expect_drained(kDebezium);
  EXPECT_EQ(rows(), "2|0");
}

TEST_F(Sync, KeepsALargeValueThroughDebeziumsChangeOfKey) {
  db.execute(sql("ALTER TABLE t ADD body text; INSERT INTO t VALUES (1, 0, 'large')"));
  std::vector<KafkaMessage> messages;
  const std::array partitions{3, 3, 0, 2, 1};
  for (int id = 1; id < 5; ++id) {
    const auto half = [&](int key, const std::string& members, const char* header) {
      return KafkaMessage{
          fmt::format(R"({{"id":{}}})", key),
          fmt::format(R"({{"source":{{"connector":"postgresql","lsn":{}}},{}}})", id, members),
          partitions.at(key - 1),
          {{header, "{}"}}};
    };
    messages.push_back(
        half(id, fmt::format(R"("op":"d","before":{{"id":{}}})", id), "__debezium.newkey"));
    messages.push_back({messages.back().key, std::nullopt, messages.back().partition});
    messages.push_back(half(
        id + 1,
        fmt::format(R"("op":"c","after":{{"id":{},"n":0,"body":"__debezium_unavailable_value"}})",
                    id + 1),
        "__debezium.oldkey"));
  }
  kafka.produce(topic, messages);
  expect_drained({{"s.type", "debezium"}, {"merge.batch.size", "1"}});
  EXPECT_EQ(rows(), "5|0|large");
}

}  // namespace
}  // namespace cleave::test
