#pragma once

#include <optional>
#include <span>

#include "tools/kafka/client.h"
#include "tools/kafka/position.h"

namespace cleave::kafka {

// Partitions with offsets, as librdkafka takes them and fills them in.
class PartitionList {
 public:
  explicit PartitionList(const TopicPositions& topics, std::optional<Offset> all_at = std::nullopt)
      : list_(rd_kafka_topic_partition_list_new(1)) {
    for (const auto& [topic, positions] : topics) {
      for (const auto& [partition, offset] : positions) {
        rd_kafka_topic_partition_list_add(get(), topic.c_str(), partition.value())->offset =
            all_at.value_or(offset).value();
      }
    }
  }

  rd_kafka_topic_partition_list_t* get() const { return list_.get(); }
  std::span<rd_kafka_topic_partition_t> items() const {
    return {list_->elems, static_cast<std::size_t>(list_->cnt)};
  }

  TopicPositions positions() const {
    TopicPositions topics;
    for (const auto& item : items()) {
      topics[item.topic][Partition{item.partition}] = Offset{item.offset};
    }
    return topics;
  }

 private:
  Handle<rd_kafka_topic_partition_list_t> list_;
};

inline std::optional<std::string_view> bytes_at(const void* start, std::size_t size) {
  if (start == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(start), size);
}

}  // namespace cleave::kafka
