#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/base/error.h"
#include "tools/feed/kafka_ledger.h"
#include "tools/feed/sink.h"
#include "tools/kafka/client.h"

namespace cleave::feed {

// Sends records as Debezium does: by the hash of their key, and a tombstone after each delete. A
// truncate goes to every partition of its topic, because Kafka orders nothing between partitions.
// Keys stay in the partitions that a topic had at first, so that more cannot break their order.
// A record is delivered once the brokers have acknowledged it and all before it.
class KafkaSink final : public Sink {
 public:
  // Throws kInvalidParameter for settings that are wrong or would give up order or safety.
  // A message is retried for ever, or until the oldest record has held up the rest for `patience`.
  KafkaSink(const std::string& brokers, kafka::Settings settings, std::optional<Duration> patience,
            pq::Waiter& waiter);

  // Throws unless a broker answers within some seconds.
  void check_brokers();

  // Required before the first write.
  std::optional<Bookmark> recall(const StreamName& stream) override;
  Lsn remember(Lsn position, bool at_once) override;
  void write(const Record& record) override;
  void send() override;
  bool full() const override;
  Count written() const override { return delivered_ + unanswered_.size(); }
  Count delivered() const override { return delivered_; }

 private:
  using Hash = decltype(&rd_kafka_msg_partitioner_murmur2);

  // librdkafka's threads use the first three, through choose_partition().
  struct Topic {
    Hash hash = nullptr;
    // How many partitions are in use, and how many there are. Zero until that is known.
    std::atomic<std::int32_t> used = 0;
    std::atomic<std::int32_t> existing = 0;
    std::string owner;
    // How many records were written before its first.
    Count first = 0;
    // What the ledger was told of `used`, and of whether that record is delivered.
    std::pair<std::int32_t, bool> entered{};
    bool growth_reported = false;
    // Released with the producer, before this.
    rd_kafka_topic_t* handle = nullptr;

    std::int32_t partitions_among(std::int32_t count);
  };

  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  static void on_delivery(rd_kafka_t* client, const rd_kafka_message_t* message, void* sink);
  static std::int32_t choose_partition(const rd_kafka_topic_t* handle, const void* key,
                                       std::size_t size, std::int32_t count, void* topic,
                                       void* message);

  std::optional<Bookmark> read_ledger();
  void enter(const KafkaLedger::Entry& entry);
  void enter_topics();
  int& new_record();
  void produce(const Record& record, rd_kafka_topic_t* topic, std::int32_t partition,
               std::string_view value, int& unanswered);
  Topic& topic_of(const Record& record);
  rd_kafka_topic_t* open_topic(const std::string& name, Topic* topic);
  std::int32_t partition_count(rd_kafka_topic_t* topic);

  kafka::Settings settings_;
  std::optional<Duration> patience_;
  pq::Waiter& waiter_;
  // For each record after the delivered ones, how many of its messages await an answer.
  std::deque<int> unanswered_;
  Count delivered_ = 0;
  Deadline last_progress_;
  std::size_t bytes_under_way_ = 0;
  std::optional<Error> failure_;
  std::optional<KafkaLedger> ledger_;
  rd_kafka_topic_t* ledger_topic_ = nullptr;
  Ticker bookmark_{kBookmarkPeriod};
  // A ledger that the brokers made on first use is not compacted, and so forgets old entries.
  Ticker renewal_{std::chrono::hours{1}};
  Lsn remembered_;
  // The position that is remembered once so many records are delivered.
  std::optional<std::pair<Count, Lsn>> remembering_;
  std::unordered_map<std::string, Topic, NameHash, std::equal_to<>> topics_;
  kafka::Handle<rd_kafka_t> producer_;
  std::vector<kafka::Handle<rd_kafka_topic_t>> handles_;
};

}  // namespace cleave::feed
