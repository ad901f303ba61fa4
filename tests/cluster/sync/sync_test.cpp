// cleave sync, between a mock Kafka broker and a real server.

#include <gmock/gmock.h>

#include <csignal>
#include <iostream>
#include <random>
#include <sstream>

#include "cluster/cdc/counter_load.h"
#include "cluster/faults/cable.h"
#include "cluster/stream/stream_command.h"
#include "support/cluster.h"
#include "support/mock_kafka.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;

KafkaMessage maxwell(std::string_view type, int id, std::string_view n, int partition = 0) {
  return {
      "{}",
      fmt::format(
          R"({{"database":"shop","table":"t","type":"{}","ts":86400,"data":{{"id":{},"n":{}}}}})",
          type, id, n),
      partition};
}

KafkaMessage created(int id, int partition) {
  return {fmt::format(R"({{"id":{}}})", id),
          fmt::format(R"({{"op":"c","source":{{"ts_ms":1}},"after":{{"id":{},"n":0}}}})", id),
          partition};
}

// The target has no extension.
class Sync : public testing::Test {
 protected:
  Sync() { db.execute(sql("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0))")); }

  ~Sync() override {
    if (HasFailure()) std::cout << read_file(folder / "log");
  }

  // Later settings replace earlier ones. Maxwell's topic is the one that Debezium would use.
  Command command(Settings settings = {}, const std::string& mappings = "shop.t = public.t") {
    settings.insert({{"target.url", fmt::format("jdbc:postgresql://127.0.0.1:{}/{}", cable.port(),
                                                database.name())},
                     {"target.user", "postgres"},
                     {"target.passwd", "hunter2"},
                     {"data_source", "s"},
                     {"s.type", "maxwell"},
                     {"s.kafka.server", kafka.brokers()},
                     {"s.kafka.topic", topic},
                     {"s.namespace", "src"},
                     {"s.kafka.session.timeout.ms", "4000"},
                     {"s.kafka.heartbeat.interval.ms", "100"},
                     {"s.kafka.fetch.wait.max.ms", "10"},
                     {"s.kafka.reconnect.backoff.max.ms", "200"},
                     {"merge.interval", "20"},
                     {"state.server.port", "0"}});
    std::string text;
    for (const auto& [key, value] : settings) text += fmt::format("{} = {}\n", key, value);
    const std::filesystem::path own = new_folder();
    write_file(own / "config.properties", text);
    write_file(own / "s.properties", mappings);
    return {"cleave", "sync", "--config", own / "config.properties"};
  }

  static Command draining(Command words) {
    words.emplace_back("--drain");
    return words;
  }

  Outcome drain(const Settings& settings = {}, const std::string& mappings = "shop.t = public.t") {
    return Program(draining(command(settings, mappings))).finish();
  }

  void expect_drained(const Settings& settings = {}) {
    const Outcome outcome = drain(settings);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
  }

  void expect_failure(const Outcome& outcome, const std::string& text) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr(text));
    EXPECT_THAT(outcome.errors, Not(HasSubstr("hunter2")));
  }

  std::string rows() { return text_of(db, sql("SELECT * FROM t ORDER BY 1")); }

  // Every message gives n a value of its own, so `loaded` tells whether one was applied twice.
  void record_loads() {
    db.execute(sql(R"(CREATE TABLE loaded (n int); CREATE TABLE oracle (LIKE t INCLUDING ALL);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO loaded VALUES (NEW.n); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note())"));
  }

  void produce_changes(int count) {
    std::vector<KafkaMessage> messages;
    std::vector<Sql> statements;
    for (; count > 0; --count) {
      const int id = static_cast<int>(random() % 200);
      const bool deletes = random() % 4 == 0;
      messages.push_back(maxwell(deletes ? "delete" : "insert", id, std::to_string(++produced),
                                 id % MockKafka::kPartitions));
      statements.push_back(sql("DELETE FROM oracle WHERE id = {}", id));
      if (!deletes) statements.push_back(sql("INSERT INTO oracle VALUES ({}, {})", id, produced));
    }
    kafka.produce(topic, messages);
    db.execute(Sql::join(statements, ";"));
  }

  void wait_until_loaded(int messages) {
    wait_until(db, sql("SELECT to_regclass('cleave_sync.offsets') IS NOT NULL"));
    wait_until(db, sql("SELECT sum(next_offset) >= {} FROM cleave_sync.offsets", messages));
  }

  void expect_each_once() {
    wait_until_loaded(produced);
    EXPECT_EQ(rows(), text_of(db, sql("SELECT * FROM oracle ORDER BY 1")));
    EXPECT_EQ(text_of(db, sql("SELECT n FROM loaded GROUP BY n HAVING count(*) > 1")), "");
  }

  std::string get(const std::string& path) {
    const std::string log = read_file(folder / "log");
    const std::string before = "state server on 127.0.0.1 port ";
    const int port = std::stoi(log.substr(log.find(before) + before.size()));
    const char* script = R"(exec 3<>/dev/tcp/127.0.0.1/$0; printf 'GET %s HTTP/1.0\r\n\r\n' $1 >&3
                            cat <&3)";
    return output_of({"bash", "-c", script, std::to_string(port), path});
  }

  const std::string topic = "src.shop.t";
  std::filesystem::path folder = new_folder();
  MockKafka kafka;
  Database database;
  pq::Connection db = database.connect();
  Cable cable{database.server().port()};
  std::mt19937 random{7};
  int produced = 0;
};

std::vector<KafkaMessage> messages_in(const std::filesystem::path& file) {
  std::vector<KafkaMessage> messages;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t tab = line.find('\t');
    KafkaMessage& message = messages.emplace_back();
    if (tab > 0) message.key = line.substr(0, tab);
    if (tab + 1 < line.size()) message.value = line.substr(tab + 1);
  }
  return messages;
}

TEST_F(Sync, PassesEveryCaseAtAnyBatchSizeAndDeliveredTwice) {
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/cases/sync")) {
    if (!entry.is_directory()) continue;
    const std::string name = entry.path().filename();
    const std::string space = fmt::format("case{}", ++cases);
    const std::vector<KafkaMessage> messages = messages_in(entry.path() / "messages.jsonl");
    for (const std::string size : {"1", "3", "50000"}) {
      SCOPED_TRACE(fmt::format("{} in batches of {}", name, size));
      if (size != "50000") kafka.produce(space + ".shop.t", messages);
      db.execute(sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public"));
      db.execute(Sql::verbatim(read_file(entry.path() / "schema.sql")));
      expect_drained({{"s.type", name.starts_with("maxwell") ? "maxwell" : "debezium"},
                      {"s.namespace", space},
                      {"s.kafka.topic", space + ".shop.t"},
                      {"s.kafka.groupid", size},
                      {"merge.interval", "60000"},
                      {"merge.batch.size", size}});
      EXPECT_EQ(output_of({"psql", "-Xq", database.conninfo(), "-c", "SET TimeZone = 'UTC'", "-c",
                           "COPY (SELECT * FROM t ORDER BY 1) TO STDOUT CSV HEADER"}),
                read_file(entry.path() / "expected.csv"));
    }
  }
  EXPECT_GE(cases, 5);
}

TEST_F(Sync, LoadsEachMessageOnceThroughKills) {
  record_loads();
  for (int round = 0; round < 4; ++round) {
    produce_changes(1000);
    Process process(draining(command({{"merge.batch.size", "7"}})), folder / "log", folder / "log");
    wait_until_loaded(produced - 900);
    process.signal(SIGKILL);
  }
  expect_drained();
  expect_each_once();
}

TEST_F(Sync, SharesPartitionsAndRidesOutOutages) {
  record_loads();
  produce_changes(200);
  Process first(command({{"merge.batch.size", "7"}}), folder / "log", folder / "log");
  wait_until_loaded(produced);
  kafka.set_up(false);
  kafka.set_up(true);
  for (int round = 0; round < 3; ++round) {
    produce_changes(200);
    cable.cut_all();
  }
  expect_each_once();

  kafka.set_latency(30);
  Process second(command(), folder / "second", folder / "second");
  wait_until("each process has two partitions", [&] {
    produce_changes(10);
    return read_file(folder / "second").find("running 2 pipelines") != std::string::npos;
  });
  kafka.set_latency(0);
  produce_changes(200);
  expect_each_once();

  first.signal(SIGTERM);
  second.signal(SIGTERM);
  EXPECT_EQ(first.wait(), 0);
  EXPECT_EQ(second.wait(), 0);
}

TEST_F(Sync, CannotCommitPartitionsThatAnotherReaderHasClaimed) {
  record_loads();
  produce_changes(100);
  Process frozen(command(), folder / "log", folder / "log");
  wait_until_loaded(produced);
  frozen.signal(SIGSTOP);
  produce_changes(100);
  expect_drained();
  db.execute(sql("UPDATE cleave_sync.offsets SET owner = 'another'"));
  frozen.signal(SIGCONT);
  wait_until("it notices", [&] {
    return read_file(folder / "log").find("has another reader") != std::string::npos;
  });
  expect_each_once();
}

TEST_F(Sync, StopsOnlyThePipelineOfABadMessageOrSetsItAside) {
  kafka.produce(topic, {maxwell("insert", 1, "1"),
                        {"k", "{\xff", 0},
                        maxwell("insert", 2, "2"),
                        maxwell("insert", 3, "3", 1),
                        maxwell("insert", 4, "-4", 1),
                        maxwell("insert", 5, "5", 1),
                        maxwell("insert", 6, "6", 2)});
  const Outcome outcome = drain();
  expect_failure(outcome, "topic src.shop.t, partition 0, offset 1: ");
  expect_failure(outcome, "partition 1, offset 1: new row for relation");
  EXPECT_EQ(rows(), "1|1\n3|3\n6|6");

  expect_drained({{"unreadable.messages", "dead_letter"}});
  EXPECT_EQ(rows(), "1|1\n2|2\n3|3\n5|5\n6|6");
  EXPECT_EQ(text_of(db, sql("SELECT partition, message_offset, substr(value, 1, 2)"
                            " FROM cleave_sync.dead_letters ORDER BY 1")),
            "0|1|\\x7bff\n1|1|\\x7b22");
}

TEST_F(Sync, ServesItsState) {
  kafka.produce(topic, {maxwell("insert", 1, "1"), {"k", "nonsense", 1}});
  const Process process(command(), folder / "log", folder / "log");
  wait_until_loaded(1);
  wait_until("both show", [&] {
    const std::string state = get("/s");
    return state.find("ERROR") != std::string::npos &&
           state.find("1970-01-02") != std::string::npos;
  });
  const auto body = [&](const std::string& path) {
    const std::string response = get(path);
    return sql("{}::jsonb", Text{response.substr(response.find("\r\n\r\n"))});
  };
  EXPECT_EQ(text_of(db, sql("SELECT p->>'name', p->>'latest', p->>'state'"
                            " FROM jsonb_array_elements({}->'pipelines') p LIMIT 2",
                            body("/s"))),
            "src.shop.t-1|1970-01-02T00:00:00.000Z|NORMAL\n"
            "src.shop.t-2|1970-01-01T00:00:00.000Z|ERROR");
  EXPECT_TRUE(db.value<bool>(sql("SELECT {}->0 = {}", body("/?pretty"), body("/s"))));
  EXPECT_THAT(get("/?pretty"), HasSubstr("\n    \"type\": \"MAXWELL\""));
  EXPECT_THAT(get("/nope"), HasSubstr("404"));
  EXPECT_TRUE(db.value<bool>(sql("SELECT {} ? 'errorMessage'", body("/%22%ff"))));
  EXPECT_THAT(get("/metrics"),
              HasSubstr(R"(cleave_sync_up{source="s",pipeline="src.shop.t-2"} 0)"));
}

TEST_F(Sync, RefusesToStartWithTheFileAndLine) {
  db.execute(sql("CREATE TABLE keyless (id int)"));
  expect_failure(drain({}, "shop.t = public.t\nshop.u = public.keyless"), "s.properties:2: ");
  expect_failure(drain({}, "\n\nshop.u = public.absent"), "s.properties:3: ");
  expect_failure(drain({}, "shop.t\u00a0= public.t"), "no-break space");
  expect_failure(drain({}, "shop.t = t"), "s.properties:1: the line is not");
  expect_failure(drain({{"merge.batchsize", "1"}}), R"(config.properties:2: unknown key)");
  expect_failure(drain({{"s.kafka.topik", "x"}}), R"(Did you mean "s.kafka.topic"?)");
  expect_failure(drain({{"merge.interval", "1s"}}), "takes a whole number");
  expect_failure(drain({{"s.kafka.security.protocol", "hunter2"}}), "cannot use");
  expect_failure(drain({{"target.url", "jdbc:mysql://u:hunter2@h/d"}}), "is malformed");
  EXPECT_EQ(text_of(db, sql("SELECT to_regnamespace('cleave_sync')")), "NULL");
}

TEST_F(Sync, StartsFromTheGroupsOffsetAndNeverSkipsOffsetsThatKafkaLacks) {
  kafka.produce(topic, {maxwell("insert", 1, "1"), maxwell("insert", 2, "2")});
  const feed::KafkaHandle<rd_kafka_t> bireme = feed::kafka_client(
      RD_KAFKA_CONSUMER,
      feed::kafka_configuration({{"bootstrap.servers", kafka.brokers()}, {"group.id", "bireme"}}));
  rd_kafka_topic_partition_list_t* offsets = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(offsets, topic.c_str(), 0)->offset = 1;
  EXPECT_EQ(rd_kafka_commit(bireme.get(), offsets, /*async=*/0), RD_KAFKA_RESP_ERR_NO_ERROR);
  rd_kafka_topic_partition_list_destroy(offsets);
  expect_drained();
  EXPECT_EQ(rows(), "2|2");

  db.execute(sql("UPDATE cleave_sync.offsets SET next_offset = 9 WHERE partition = 0"));
  expect_failure(drain(), "partition 0, offset 9: Kafka does not have this offset");
  db.execute(sql("UPDATE cleave_sync.sync_format SET version = 2"));
  expect_failure(drain(), "have format 2");
}

TEST_F(Sync, TruncatesOnlyWhereThatLosesNothingElse) {
  const std::string truncate = R"({"op":"t","source":{"ts_ms":1}})";
  const Settings debezium{{"s.type", "debezium"}};
  for (int partition = 0; partition < MockKafka::kPartitions; ++partition) {
    kafka.produce(topic, {created(partition, partition),
                          {std::nullopt, truncate, partition},
                          created(10 + partition, partition)});
  }
  expect_failure(drain(debezium, "shop.t = public.t\nshop.u = public.t"), "other source tables");
  expect_drained(debezium);
  EXPECT_EQ(rows(), "10|0\n11|0\n12|0\n13|0");

  kafka.produce(topic, {{std::nullopt, truncate, 1}});
  expect_failure(drain(debezium), "has no order");
  expect_drained({{"s.type", "debezium"}, {"s.truncates", "skip"}});
  EXPECT_EQ(rows(), "10|0\n11|0\n12|0\n13|0");
}

TEST_F(Sync, UpdatesARowWithoutCascadingToItsChildren) {
  db.execute(sql(R"(CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE);
                    INSERT INTO t VALUES (1, 0); INSERT INTO child VALUES (1))"));
  kafka.produce(topic, {maxwell("update", 1, "5")});
  expect_drained();
  EXPECT_EQ(text_of(db, sql("SELECT n FROM t JOIN child USING (id)")), "5");
}

TEST_F(Sync, KeepsLargeValuesThroughChangesOfKeyAndDropsTheStreamsRepeats) {
  const Sql create =
      sql("CREATE TABLE big (id int PRIMARY KEY, n int, body text); ALTER TABLE big ALTER body SET "
          "STORAGE external");
  const Database origin;
  pq::Connection source = origin.connect();
  db.execute(create);
  source.execute(sql("{}; CREATE PUBLICATION feed FOR TABLE big", create));
  const Command stream = stream_of(origin.conninfo(), {"--brokers", kafka.brokers(), "--drain"});
  output_of(stream);
  source.execute(sql(R"(
      INSERT INTO big VALUES (0, 0, 'gone'); TRUNCATE big;
      INSERT INTO big SELECT g, 0, repeat(md5(g::text), 100) FROM generate_series(1, 10) g;
      UPDATE big SET id = id + 100; INSERT INTO big VALUES (1, 1, 'new');
      UPDATE big SET n = 2 WHERE id > 108; DELETE FROM big WHERE id = 110)"));
  output_of(stream);
  const auto expect_equal = [&] {
    const Outcome outcome =
        drain({{"s.type", "debezium"}, {"s.namespace", "cleave"}, {"merge.batch.size", "1"}},
              "public.big = public.big");
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    const Sql contents = sql("SELECT id, n, md5(body) FROM big ORDER BY 1");
    EXPECT_EQ(text_of(db, contents), text_of(source, contents));
  };
  expect_equal();
  // All of one partition again, so with halves and a truncate whose partners do not come.
  std::vector<KafkaMessage> repeats = kafka.messages("cleave.public.big");
  std::erase_if(repeats, [](const KafkaMessage& message) { return message.partition != 1; });
  kafka.produce("cleave.public.big", repeats);
  expect_equal();
}

TEST_F(Sync, DoesNotStartWhereAnotherTargetHasGot) {
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  expect_drained();
  db.execute(sql("TRUNCATE t; DROP SCHEMA cleave_sync CASCADE"));
  expect_drained();
  EXPECT_EQ(rows(), "1|1");
}

TEST_F(Sync, RefusesADeleteByAMadeUpPartOfTheKey) {
  db.execute(sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n)"));
  kafka.produce(topic,
                {{R"({"id":1})", R"({"op":"d","source":{"ts_ms":1},"before":{"id":1,"n":0}})"}});
  expect_failure(drain({{"s.type", "debezium"}}), R"(does not give column "n")");
}

TEST_F(Sync, ReproducesAStreamedTableThroughAReshardInADistributedTable) {
  const Cluster cluster({.own_servers = ServerOptions{}});
  pq::Connection source = cluster.connect();
  cdc::create_counters(source);
  source.execute(sql(R"(CREATE PUBLICATION feed FOR TABLE counters;
                        CREATE TABLE mirror (LIKE counters INCLUDING ALL))"));
  source.execute(sql("SELECT create_distributed_table('mirror', 'id', shard_count => 4)"));
  const Command stream = stream_of(cluster.coordinator().conninfo(),
                                   {"--brokers", kafka.brokers(), "--snapshot", "--drain"});
  output_of(stream);
  cdc::CounterLoad load(cluster.coordinator().address());
  for (const Sql& step :
       {sql("SELECT create_distributed_table_concurrently('counters', 'id', shard_count => 2)"),
        sql("TRUNCATE counters"),
        sql("SELECT cleave.split_shard(min(shard_id)) FROM cleave.shards"
            " WHERE table_name = 'counters'::regclass")}) {
    load.wait_for_changes(30);
    source.execute(step);
  }
  load.wait_for_changes(30);
  load.stop();
  output_of(stream);
  const Outcome outcome = drain({{"target.url", fmt::format("jdbc:postgresql://127.0.0.1:{}/{}",
                                                            cluster.coordinator().server().port(),
                                                            cluster.coordinator().name())},
                                 {"s.type", "debezium"},
                                 {"s.namespace", "cleave"},
                                 {"merge.batch.size", "25"}},
                                "public.counters = public.mirror");
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(text_of(source, sql("SELECT id, n, tag, md5(body) FROM mirror ORDER BY 1")),
            text_of(source, sql("SELECT id, n, tag, md5(body) FROM counters ORDER BY 1")));
}

}  // namespace
}  // namespace cleave::test
