#pragma once

#include <optional>
#include <set>
#include <vector>

#include "core/base/clock.h"
#include "tools/kafka/client.h"
#include "tools/kafka/identity.h"
#include "tools/kafka/position.h"

namespace cleave::kafka {

struct Delivery {
  enum class Kind : std::uint8_t {
    message,
    // The offset is that of the next message.
    end_of_partition,
    // Kafka does not have the offset that was to be read. The partition sends no more.
    missing_offset,
    // To read on would skip messages, or would never get past them.
    failure
  };

  Kind kind;
  std::string_view topic;
  Partition partition;
  Offset offset;
  std::optional<std::string_view> key{};
  std::optional<std::string_view> value{};
  // The record's own, in milliseconds since 1970, or -1.
  std::int64_t timestamp = -1;
  // Of a missing offset or a failure.
  std::string_view cause{};
  // For the reader to set, as from a header.
  bool marked = false;
};

// Reads committed messages of partitions from given offsets. It joins no group and stores nothing.
// Brokers that do not answer are an Error of class 08, and a refused topic is one of state 42501.
class Consumer {
 public:
  // Its own defaults yield to the settings, but not those on which reading each message once rests.
  explicit Consumer(Settings settings);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer();

  // The partitions of those of the topics that exist, each with offset 0.
  TopicPositions partitions_of(const std::set<std::string>& topics);
  // An open transaction ends its partition for now.
  TopicPositions ends_of(const TopicPositions& partitions);
  TopicPositions beginnings_of(const TopicPositions& partitions);
  // Of those of the topics that exist.
  std::map<std::string, TopicIdentity> identities_of(const std::set<std::string>& topics);

  // From the oldest message, without an offset. What was fetched before is not delivered.
  void start(const std::string& topic, Partition partition, std::optional<Offset> offset);
  void stop(const std::string& topic, Partition partition);
  // Valid until the next call. Faults that pass are reported as warnings.
  std::optional<Delivery> poll(Milliseconds wait);
  // Of the message that poll() has just given.
  bool has_header(const char* name) const;

 private:
  rd_kafka_topic_t* handle_of(const std::string& topic);
  TopicPositions look_up(const TopicPositions& partitions, Offset logical);
  void take_some(Milliseconds wait);
  std::optional<Delivery> fault(Delivery delivery);

  Handle<rd_kafka_t> client_;
  std::map<std::string, Handle<rd_kafka_topic_t>> topics_;
  Handle<rd_kafka_queue_t> queue_;
  Handle<rd_kafka_message_t> message_;
  // Taken from the queue together, which spares a lock and a look at the clock for each. The next
  // is last.
  std::vector<Handle<rd_kafka_message_t>> taken_;
  std::set<std::pair<std::string, Partition>> started_;
  std::string last_warning_;
};

}  // namespace cleave::kafka
