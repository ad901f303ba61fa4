#pragma once

#include <set>

#include "sync/batch.h"
#include "sync/config/config.h"

namespace cleave::sync {

// A source's Kafka consumer. A broker that does not answer is an Error of class 08.
class Consumer {
 public:
  struct Delivery {
    enum class Kind : std::uint8_t { message, end_of_partition, failure };

    Kind kind;
    std::string_view topic;
    Record record;
    std::string failure{};
  };

  explicit Consumer(const SourceConfig& source);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer();

  void join_group(const std::set<std::string>& topics);
  // Whether the group has taken all partitions away since the last call.
  bool take_revocation() { return std::exchange(revoked_, false); }
  // The partitions that the group has handed out since the last call. Answer with read_from().
  std::optional<TopicPositions> take_assignment() { return std::exchange(assigned_, std::nullopt); }

  // Those of the topics that exist.
  TopicPositions partitions_of(const std::set<std::string>& topics);
  TopicPositions ends_of(const TopicPositions& partitions);
  // The group's committed offsets if another program made them, or else the earliest.
  TopicPositions starts_of(const TopicPositions& partitions);

  void read_from(const TopicPositions& positions);
  // What was fetched from these partitions is delivered again.
  void go_back_to(const TopicPositions& positions);
  void set_paused(const TopicPositions& partitions, bool paused);
  // Valid until the next call.
  std::optional<Delivery> poll(Milliseconds wait);
  // For tools that watch the group's lag. A failure is of no consequence.
  void tell_group(const TopicPositions& positions);

 private:
  static void rebalance(rd_kafka_t* client, rd_kafka_resp_err_t event,
                        rd_kafka_topic_partition_list_t* partitions, void* self);
  TopicPositions look_up(const TopicPositions& partitions, Offset logical);

  bool revoked_ = false;
  bool closing_ = false;
  std::optional<TopicPositions> assigned_;
  kafka::Handle<rd_kafka_t> client_;
  std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)> message_;
  std::string last_warning_;
};

}  // namespace cleave::sync
