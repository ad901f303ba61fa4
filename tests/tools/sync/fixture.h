#pragma once

// cleave sync, between a mock Kafka broker and a real server.

#include <gmock/gmock.h>

#include <iostream>
#include <random>

#include "driver/cable.h"
#include "support/mock_kafka.h"
#include "tools/sync/sync_command.h"

namespace cleave::test {

inline KafkaMessage maxwell(std::string_view type, int id, std::string_view n, int partition = 0) {
  return {
      "{}",
      fmt::format(
          R"({{"database":"shop","table":"t","type":"{}","ts":86400,"data":{{"id":{},"n":{}}}}})",
          type, id, n),
      partition};
}

inline KafkaMessage created(int id, int partition) {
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
    settings.insert({{"target.url", jdbc_url(cable.port(), database.name())},
                     {"target.passwd", "hunter2"},
                     {"s.type", "maxwell"},
                     {"s.kafka.server", kafka.brokers()},
                     {"s.kafka.topic", topic},
                     {"s.namespace", "src"},
                     {"s.kafka.session.timeout.ms", "4000"}});
    return sync_with(std::move(settings), mappings);
  }

  Outcome drain(const Settings& settings = {}, const std::string& mappings = "shop.t = public.t") {
    return test::drain(command(settings, mappings));
  }

  void expect_drained(const Settings& settings = {}) {
    const Outcome outcome = drain(settings);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
  }

  void expect_failure(const Outcome& outcome, const std::string& text) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, testing::HasSubstr(text));
    EXPECT_THAT(outcome.errors, testing::Not(testing::HasSubstr("hunter2")));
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

}  // namespace cleave::test
