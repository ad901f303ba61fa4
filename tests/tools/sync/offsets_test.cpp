// Where cleave sync starts and stops, and that it loads each message once.

#include <csignal>

#include "tools/sync/fixture.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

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

TEST_F(Sync, TakesOverTopicsAndRidesOutOutages) {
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

  Process second(command(), folder / "second", folder / "second");
  // The last cut has released the first one's claim, so either may have the topic now.
  const auto stands_by = [&](const char* log) {
    const std::string text = read_file(folder / log);
    const std::size_t last = text.rfind("s: running ");
    return last != std::string::npos && text.substr(last).starts_with("s: running 0 ");
  };
  wait_until("both have started, and one stands by", [&] {
    return read_file(folder / "second").find("s: running ") != std::string::npos &&
           stands_by("log") != stands_by("second");
  });
  const bool first_reads = stands_by("second");
  (first_reads ? first : second).signal(SIGTERM);
  produce_changes(200);
  expect_each_once();

  (first_reads ? second : first).signal(SIGTERM);
  EXPECT_EQ(first.wait(), 0);
  EXPECT_EQ(second.wait(), 0);
}

TEST_F(Sync, CannotCommitPartitionsThatAnotherReaderHasClaimed) {
  record_loads();
  produce_changes(100);
  // Had its session ended meanwhile, it would join again and claim them back.
  Process frozen(command({{"s.kafka.session.timeout.ms", "120000"}}), folder / "log",
                 folder / "log");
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
  const kafka::Handle<rd_kafka_t> bireme = kafka::new_client(
      RD_KAFKA_CONSUMER,
      kafka::configuration({{"bootstrap.servers", kafka.brokers()}, {"group.id", "bireme"}}));
  rd_kafka_topic_partition_list_t* offsets = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(offsets, topic.c_str(), 0)->offset = 1;
  EXPECT_EQ(rd_kafka_commit(bireme.get(), offsets, /*async=*/0), RD_KAFKA_RESP_ERR_NO_ERROR);
  rd_kafka_topic_partition_list_destroy(offsets);
  expect_drained();
  EXPECT_EQ(rows(), "2|2");

  db.execute(sql("UPDATE cleave_sync.offsets SET next_offset = 9 WHERE partition = 0"));
  expect_failure(drain(), "partition 0, offset 9: Kafka does not have this offset");
  db.execute(sql("UPDATE cleave_sync.sync_format SET version = 3"));
  expect_failure(drain(), "have format 3");
}

TEST_F(Sync, DoesNotStartWhereAnotherTargetHasGot) {
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  expect_drained();
  db.execute(sql("TRUNCATE t; DROP SCHEMA cleave_sync CASCADE"));
  expect_drained();
  EXPECT_EQ(rows(), "1|1");
}

TEST_F(Sync, GivesEveryRowToEachOfTwoTargetsInOneGroup) {
  const Database other;
  pq::Connection second = other.connect();
  second.execute(sql("CREATE TABLE t (id int PRIMARY KEY, n int)"));
  kafka.create_topic(topic, MockKafka::kPartitions);
  const Process one(command(), folder / "log", folder / "log");
  const Process two(command({{"target.url", fmt::format("jdbc:postgresql://127.0.0.1:{}/{}",
                                                        cable.port(), other.name())}}),
                    folder / "second", folder / "second");
  for (int id = 0; id < 4; ++id) kafka.produce(topic, {maxwell("insert", id, "0", id)});
  for (pq::Connection* each : {&db, &second}) wait_until(*each, sql("SELECT count(*) = 4 FROM t"));
}

TEST_F(Sync, UsesOffsetsOnlyInTheTopicThatTheyAreOf) {
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  expect_drained();
  MockKafka other;
  other.produce(topic, {maxwell("insert", 2, "2"), maxwell("insert", 3, "3")});
  const Settings elsewhere{{"s.kafka.server", other.brokers()}};
  expect_failure(drain(elsewhere), "is in another Kafka cluster");
  db.execute(sql("UPDATE cleave_sync.offsets SET cluster_id = NULL"));
  expect_failure(drain(elsewhere), "was made again");
  EXPECT_EQ(rows(), "1|1");
  db.execute(sql("DELETE FROM cleave_sync.offsets"));
  expect_drained(elsewhere);
  EXPECT_EQ(rows(), "1|1\n2|2\n3|3");
}

TEST_F(Sync, GoesOnFromOffsetsOfTheFirstFormat) {
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  expect_drained();
  db.execute(sql(R"(TRUNCATE t; UPDATE cleave_sync.sync_format SET version = 1;
      DROP TABLE cleave_sync.notes;
      ALTER TABLE cleave_sync.offsets DROP cluster_id, DROP topic_id;
      ALTER TABLE cleave_sync.stream_marks DROP stream,
          ADD PRIMARY KEY (source, group_id, topic, partition, node))"));
  kafka.produce(topic, {maxwell("insert", 2, "2")});
  expect_drained();
  EXPECT_EQ(rows(), "2|2");
  EXPECT_TRUE(db.value<bool>(sql("SELECT bool_and(topic_id <> '') FROM cleave_sync.offsets")));
}

// Each call of produce() connects anew, and so has a later timestamp.
TEST_F(Sync, KeepsTheNewerValueOfAKeyThatHasMovedToAnotherPartition) {
  for (const int partition : {3, 0, 2, 1}) {
    const std::string n = std::to_string(++produced);
    kafka.produce(topic, {maxwell("update", 1, n, partition)});
    kafka.produce("new.shop.t",
                  {{R"({"id":2})", R"({"op":"u","after":{"id":2,"n":)" + n + "}}", partition}});
  }
  for (const std::string size : {"1", "100"}) {
    db.execute(sql("TRUNCATE t"));
    expect_drained({{"s.kafka.groupid", size}, {"merge.batch.size", size}});
    expect_drained({{"s.kafka.groupid", size},
                    {"merge.batch.size", size},
                    {"s.type", "debezium"},
                    {"s.namespace", "new"}});
    EXPECT_EQ(rows(), "1|4\n2|4");
  }
}

TEST_F(Sync, ShowsAnOutageOfKafkaAndGivesUp) {
  kafka.produce(topic, {maxwell("insert", 1, "1")});
  Command words = command();
  words.insert(words.end(), {"--give-up-after", "1"});
  Process process(words, folder / "log", folder / "log");
  wait_until_loaded(1);
  kafka.set_up(false);
  wait_until("it shows", [&] {
    return get("/metrics").find(R"(up{source="s",pipeline="src.shop.t-1"} 0)") != std::string::npos;
  });
  EXPECT_EQ(process.wait(), 1);
}

}  // namespace
}  // namespace cleave::test
