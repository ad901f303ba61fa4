#pragma once

#include <functional>
#include <map>
#include <set>

#include "archive/partitioner.h"
#include "base/clock.h"
#include "kafka/client.h"

namespace cleave::archive {

// Reads partitions of one topic from given offsets. It joins no group and stores no offset.
class TopicReader {
 public:
  using Offsets = std::map<PartitionId, Offset>;

  TopicReader(const std::string& topic, const kafka::Settings& settings);
  ~TopicReader();

  // Where each partition that the topic now has ends. Throws when the brokers do not say.
  Offsets ends();
  // Of the brokers that answered last. Empty when they have none.
  std::string cluster_id();
  // Where a partition now begins. Empty when the brokers do not say.
  std::optional<Offset> beginning(PartitionId partition);
  // From the oldest message, without an offset. Also for a partition that was started before.
  void start(PartitionId partition, std::optional<Offset> offset);
  // Passes on some messages, ends of partitions and errors. False when none came in time.
  bool poll(Milliseconds patience, const std::function<void(const rd_kafka_message_t&)>& take);

 private:
  std::string name_;
  kafka::Handle<rd_kafka_t> client_;
  kafka::Handle<rd_kafka_topic_t> topic_;
  std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> queue_;
  std::set<PartitionId> started_;
};

}  // namespace cleave::archive
