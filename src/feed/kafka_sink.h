#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/error.h"
#include "feed/sink.h"
#include "kafka/client.h"

namespace cleave::feed {

// Sends records as Debezium does: by the hash of their key, and a tombstone after each delete. A
// truncate goes to every partition of its topic, because Kafka orders nothing between partitions.
// A record is delivered once the brokers have acknowledged it and all before it.
class KafkaSink final : public Sink {
 public:
  // Throws kInvalidParameter for settings that are wrong or would give up order or safety.
  // A message is retried for ever, or until the oldest record has held up the rest for `patience`.
  KafkaSink(const std::string& brokers, kafka::Settings settings, std::optional<Duration> patience,
            pq::Waiter& waiter);

  // Throws unless a broker answers within some seconds.
  void check_brokers();

  void write(const Record& record) override;
  void send() override;
  bool full() const override;
  Count written() const override { return delivered_ + unanswered_.size(); }
  Count delivered() const override { return delivered_; }

 private:
  static void on_delivery(rd_kafka_t* client, const rd_kafka_message_t* message, void* sink);

  void produce(const Record& record, rd_kafka_topic_t* topic, std::int32_t partition,
               std::string_view value, int& unanswered);
  rd_kafka_topic_t* topic_named(std::string_view name);
  std::int32_t partition_count(rd_kafka_topic_t* topic);

  std::optional<Duration> patience_;
  pq::Waiter& waiter_;
  // For each record after the delivered ones, how many of its messages await an answer.
  std::deque<int> unanswered_;
  Count delivered_ = 0;
  Deadline last_progress_;
  std::size_t bytes_under_way_ = 0;
  std::optional<Error> failure_;
  kafka::Handle<rd_kafka_t> producer_;
  std::map<std::string, kafka::Handle<rd_kafka_topic_t>, std::less<>> topics_;
};

}  // namespace cleave::feed
