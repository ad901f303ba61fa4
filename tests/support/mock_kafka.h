#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/kafka/client.h"

struct rd_kafka_mock_cluster_s;

namespace cleave::test {

struct KafkaMessage {
  std::optional<std::string> key{};
  // Absent in a tombstone.
  std::optional<std::string> value{};
  std::int32_t partition = 0;
  std::map<std::string, std::string> headers{};
};

// librdkafka's mock broker, inside this process, on a free loopback port. A topic appears on first
// use. A partition keeps about 5 MB, and silently drops what is older.
class MockKafka {
 public:
  static constexpr int kPartitions = 4;

  MockKafka();

  // For --brokers.
  std::string brokers() const;
  // While it is down, the broker keeps its messages and takes no connections.
  void set_up(bool up);
  // A group of several members needs some: the mock turns away a member that asks for its
  // assignment after the leader has sent it, and the leader is one round trip behind.
  void set_latency(int milliseconds);
  void refuse_next_batch(rd_kafka_resp_err_t code);

  // For another number of partitions than kPartitions, which is all that messages() reads.
  void create_topic(const std::string& topic, int partitions);
  // Returns once the broker has them.
  void produce(const std::string& topic, const std::vector<KafkaMessage>& messages);
  // All that the topic holds now, one partition after the other.
  std::vector<KafkaMessage> messages(const std::string& topic) const;

 private:
  struct Release {
    void operator()(rd_kafka_mock_cluster_s* cluster) const;
  };

  kafka::Handle<rd_kafka_t> host_;
  std::unique_ptr<rd_kafka_mock_cluster_s, Release> cluster_;
};

}  // namespace cleave::test
