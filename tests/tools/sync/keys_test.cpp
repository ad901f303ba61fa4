// Messages that leave it open which row they mean, or what became of it.

#include <algorithm>

#include "tools/sync/fixture.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// As Debezium's connector for PostgreSQL writes.
class Connector {
 public:
  void begin() { ++transaction_; }
  void insert(int id, std::string_view n) { send("c", id, "null", row(id, n), ++position_); }
  void update(int id, std::string_view from, std::string_view to) {
    send("u", id, row(id, from), row(id, to), ++position_);
  }
  void update_unlogged(int id, std::string_view n) {
    send("u", id, "null", row(id, n), ++position_);
  }
  void remove(int id, std::string_view n) {
    send("d", id, row(id, n), "null", ++position_);
    messages.push_back({messages.back().key, std::nullopt});
  }
  void move(int from, int to, std::string_view n) {
    remove(from, n);
    messages.end()[-2].headers["__debezium.newkey"] = "{}";
    send("c", to, "null", row(to, n), position_);
    messages.back().headers["__debezium.oldkey"] = "{}";
  }

  std::vector<KafkaMessage> messages;

 private:
  static std::string row(int id, std::string_view n) {
    return fmt::format(R"({{"id":{},"n":{}}})", id, n);
  }

  void send(std::string_view op, int id, std::string_view before, std::string_view after, int lsn) {
    messages.push_back({fmt::format(R"({{"id":{}}})", id),
                        fmt::format(R"({{"op":"{}","before":{},"after":{},"source":)"
                                    R"({{"connector":"postgresql","txId":{},"lsn":{}}}}})",
                                    op, before, after, transaction_, lsn)});
  }

  int transaction_ = 1;
  int position_ = 0;
};

const Settings kDebezium{{"s.type", "debezium"}};

TEST_F(Sync, KeepsRowsWhoseDeferrableKeysPassThroughEachOther) {
  // The target prints these numbers in another way than the messages.
  db.execute(sql("ALTER TABLE t ALTER n TYPE numeric(9, 1)"));
  Connector source;
  std::vector<int> ids;
  std::vector<std::string> values;
  for (int id = 1; id <= 12; ++id) {
    source.insert(ids.emplace_back(id), values.emplace_back(std::to_string(id % 5)));
  }
  for (int round = 0; round < 6; ++round) {
    source.begin();
    std::vector<int> next = ids;
    std::ranges::shuffle(next, random);
    for (std::size_t at = 0; at < ids.size(); ++at) {
      if (round == 0) next[at] = ids[at] + 1;
      if (next[at] != ids[at]) source.move(ids[at], next[at], values[at]);
      const std::string changed = std::to_string(random() % 5);
      if (random() % 3 == 0) source.update(next[at], std::exchange(values[at], changed), changed);
    }
    ids = next;
  }
  source.begin();
  source.insert(ids[0], "77");
  source.remove(ids[0], std::exchange(values[0], "77"));
  source.begin();
  source.move(ids[1], ids[2], values[1]);
  source.move(ids[2], 99, values[1]);
  ids[1] = 99;
  db.execute(sql("CREATE TABLE oracle (LIKE t)"));
  for (std::size_t at = 0; at < ids.size(); ++at)
    db.execute(sql("INSERT INTO oracle VALUES ({}, {})", ids[at], Text{values[at]}));
  for (const std::string size : {"1", "7", "50000"}) {
    if (size != "50000") kafka.produce(topic, source.messages);
    if (size != "50000") db.execute(sql("TRUNCATE t"));
    expect_drained({{"s.type", "debezium"}, {"s.kafka.groupid", size}, {"merge.batch.size", size}});
    EXPECT_EQ(rows(), text_of(db, sql("SELECT * FROM oracle ORDER BY 1"))) << size;
  }
}

TEST_F(Sync, RemembersAcrossRestartsWhichRowsShareAKey) {
  db.execute(sql("INSERT INTO t VALUES (1, 10), (2, 20)"));
  Connector source;
  source.move(1, 2, "10");
  source.move(2, 1, "20");
  for (const KafkaMessage& message : source.messages) {
    kafka.produce(topic, {message});
    expect_drained(kDebezium);
  }
  EXPECT_EQ(rows(), "1|20\n2|10");
}

TEST_F(Sync, ShiftsEqualRowsWhoseMessagesHaveLostTheirHeaders) {
  db.execute(sql("INSERT INTO t VALUES (1, 7), (2, 7)"));
  Connector source;
  source.move(1, 2, "7");
  source.move(2, 3, "7");
  for (KafkaMessage& message : source.messages) message.headers.clear();
  kafka.produce(topic, source.messages);
  expect_drained({{"s.type", "debezium"}, {"merge.batch.size", "1"}});
  EXPECT_EQ(rows(), "2|7\n3|7");
}

TEST_F(Sync, DoesNotTakeARepeatedInsertForASecondRow) {
  db.execute(sql("INSERT INTO t VALUES (1, 2), (2, 5)"));
  Connector source;
  source.insert(1, "1");
  source.update(1, "1", "2");
  source.remove(1, "2");
  source.insert(2, "5");
  source.remove(2, "0");
  kafka.produce(topic, source.messages);
  expect_drained(kDebezium);
  EXPECT_EQ(rows(), "");
}

TEST_F(Sync, KnowsDebeziumsRowsByTheIdentityIndexOfTheTarget) {
  db.execute(sql(R"(ALTER TABLE t ALTER n SET NOT NULL, ADD UNIQUE (n);
                    INSERT INTO t VALUES (0, 9), (1, 10), (2, 20))"));
  Connector source;
  source.update_unlogged(5, "10");
  source.remove(0, "20");
  source.remove(0, "20");
  kafka.produce(topic, source.messages);
  expect_failure(drain(kDebezium), "REPLICA IDENTITY");
  db.execute(sql("ALTER TABLE t REPLICA IDENTITY USING INDEX t_n_key"));
  expect_drained(kDebezium);
  EXPECT_EQ(rows(), "0|9\n5|10");
}

TEST_F(Sync, StopsAtAnUpdateThatSeemsToHaveChangedTheKeyInSecret) {
  Connector source;
  source.insert(1, "10");
  source.insert(2, "20");
  source.update_unlogged(2, "21");
  source.update_unlogged(5, "10");
  kafka.produce(topic, source.messages);
  expect_failure(drain(kDebezium), "offset 3: an update may have changed the key");
  EXPECT_EQ(rows(), "1|10\n2|21");
  db.execute(sql("INSERT INTO t VALUES (5, 0)"));
  expect_drained(kDebezium);
  EXPECT_EQ(rows(), "1|10\n2|21\n5|10");

  // The topic lacks the inserts.
  db.execute(sql("TRUNCATE t"));
  source.messages.clear();
  for (const int id : {1, 2, 3}) source.update_unlogged(id, "7");
  kafka.produce("late.shop.t", source.messages);
  expect_drained({{"s.type", "debezium"}, {"s.namespace", "late"}, {"merge.batch.size", "1"}});
  EXPECT_EQ(rows(), "1|7\n2|7\n3|7");
}

TEST_F(Sync, StopsWhereAMinimalRowImageHidesAValue) {
  db.execute(sql("ALTER TABLE t ADD note text DEFAULT 'new'"));
  const auto of = [](std::string_view type, std::string_view data) {
    return KafkaMessage{
        "{}",
        fmt::format(R"({{"database":"shop","table":"t","type":"{}","data":{}}})", type, data)};
  };
  kafka.produce(topic, {of("insert", R"({"id":1,"n":1,"note":"a"})"), maxwell("insert", 2, "2"),
                        of("update", R"({"id":1})")});
  expect_failure(drain(), R"(offset 1: the message does not say whether column "note")");
  EXPECT_EQ(rows(), "1|1|a");
  expect_failure(drain({{"s.optional.columns", "shop.t.note"}}),
                 "offset 2: an update of shop.t does not say which column");
  EXPECT_EQ(rows(), "1|1|a\n2|2|NULL");
}

TEST_F(Sync, StopsAtIdsOfTwoTypesThatItsKeyStoresAlike) {
  const auto of = [](std::string_view id) {
    return KafkaMessage{
        std::nullopt,
        fmt::format(
            R"({{"op":"c","source":{{"connector":"mongodb"}},"after":"{{\"_id\":{},\"n\":1}}"}})",
            id)};
  };
  const std::string hex = R"(\"64b7f0c2a1d3e4f5a6b7c8d9\")";
  for (const auto& [one, other] :
       std::map<std::string, std::string>{{"1", R"(\"1\")"}, {hex, R"({\"$oid\":)" + hex + "}"}}) {
    const std::string space = std::to_string(++produced);
    Settings settings{{"s.type", "debezium"}, {"s.namespace", space}};
    db.execute(sql("DROP TABLE t; CREATE TABLE t (id text PRIMARY KEY, n int)"));
    kafka.produce(space + ".shop.t", {of(one), of(R"(\"a\")")});
    expect_drained(settings);
    kafka.produce(space + ".shop.t", {of(other)});
    expect_failure(drain(settings), "Make the key jsonb");
    db.execute(sql("DROP TABLE t; CREATE TABLE t (id jsonb PRIMARY KEY, n int)"));
    settings["s.kafka.groupid"] = "anew";
    expect_drained(settings);
    EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM t")), 3);
  }
}

TEST_F(Sync, TakesKeysForEqualThatTheirCollationDoes) {
  if (!db.value<bool>(sql("SELECT bool_or(collprovider = 'i') FROM pg_collation"))) {
    GTEST_SKIP() << "the server has no ICU";
  }
  db.execute(sql(R"(
      CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
      ALTER TABLE t ALTER id TYPE text COLLATE blind; ALTER TABLE t ADD note text)"));
  const auto of = [](std::string_view type, std::string_view id, std::string_view more) {
    return KafkaMessage{
        "{}", fmt::format(R"({{"database":"shop","table":"t","type":"{}","data":{{"id":"{}"{}}})",
                          type, id, more)};
  };
  kafka.produce(topic, {of("insert", "Ann", R"(,"n":1,"note":"a"})"),
                        of("update", "ANN", R"(,"n":2},"old":{"id":"Ann"})"),
                        of("update", "ann", R"(,"n":3},"old":{"n":2})"),
                        of("insert", "Zoë", R"(,"n":4,"note":"z"})"), of("delete", "ZOE", "}")});
  for (const std::string size : {"1", "100"}) {
    db.execute(sql("TRUNCATE t"));
    expect_drained({{"s.kafka.groupid", size}, {"merge.batch.size", size}});
    EXPECT_EQ(rows(), "ann|3|a") << size;
  }
}

TEST_F(Sync, SaysWhereItFirstLeavesANulCharacterOut) {
  db.execute(sql("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, n text)"));
  kafka.produce(topic, {maxwell("insert", 1, R"("a")"), maxwell("insert", 2, R"("a\u0000b")")});
  EXPECT_THAT(drain().errors, HasSubstr("partition 0, offset 1: NUL characters are left out"));
  EXPECT_EQ(rows(), "1|a\n2|ab");
}

}  // namespace
}  // namespace cleave::test
