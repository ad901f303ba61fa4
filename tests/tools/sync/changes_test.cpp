// What each kind of message does to the target.

#include <sstream>

#include "extension/capture/counter_load.h"
#include "support/cluster.h"
#include "tools/stream/stream_command.h"
#include "tools/sync/fixture.h"

namespace cleave::test {
namespace {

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

TEST_F(Sync, RefusesADeleteByAMadeUpPartOfTheKey) {
  db.execute(sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n)"));
  db.execute(sql("INSERT INTO t VALUES (1, 5)"));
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
