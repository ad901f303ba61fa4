#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.h"
#include "support/mock_kafka.h"
#include "support/process.h"
#include "tools/kafka/client.h"

namespace cleave::test {

// Apache Kafka's own broker, on free loopback ports. It costs about ten seconds to start, so the
// tests of a process share one, and keep apart by their topics' names. A topic appears with one
// partition when it is first written to.
class KafkaBroker {
 public:
  // The account at sasl_brokers(), for PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
  static constexpr const char* kUser = "loader";
  static constexpr const char* kPassword = "hunter2";

  // Running, also if an earlier test left it down.
  static KafkaBroker& shared();
  KafkaBroker(const KafkaBroker&) = delete;
  KafkaBroker& operator=(const KafkaBroker&) = delete;
  ~KafkaBroker();

  // For --brokers. The first asks for no login.
  std::string brokers() const;
  std::string sasl_brokers() const;

  void crash();
  // Returns when the broker answers.
  void start();

  // Each returns once clients see the change.
  void create_topic(const std::string& topic, int partitions, const kafka::Settings& settings = {});
  void delete_topic(const std::string& topic);
  void grow_topic(const std::string& topic, int partitions);
  // These take effect a moment later.
  void configure_topic(const std::string& topic, const kafka::Settings& settings);
  void deny_user(const std::string& topic);

  // Zero if there is no such topic.
  int partitions_of(const std::string& topic) const;
  // The first offset that a partition still has, and the next that it will give.
  std::pair<std::int64_t, std::int64_t> offsets_of(const std::string& topic, int partition) const;
  // The values that are committed and not compacted away, one partition after the other.
  std::vector<std::string> values_of(const std::string& topic) const;

 private:
  KafkaBroker();

  std::filesystem::path home_;
  int port_;
  int sasl_port_;
  std::optional<Process> process_;
  kafka::Handle<rd_kafka_t> admin_;
};

class KafkaProducer {
 public:
  // With a name, it sends in transactions: send() begins one if none is open.
  explicit KafkaProducer(const KafkaBroker& broker, const std::string& transactional_id = {});

  // Returns once the broker has them. Their timestamps lie `age` back. Headers are not sent.
  void send(const std::string& topic, const std::vector<KafkaMessage>& messages,
            Milliseconds age = {});
  void commit();
  void abort();

 private:
  kafka::Handle<rd_kafka_t> client_;
  bool transactional_;
  bool open_ = false;
};

}  // namespace cleave::test
