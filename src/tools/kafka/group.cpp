#include "tools/kafka/group.h"

#include <cstring>

#include "tools/kafka/partition_list.h"

namespace cleave::kafka {
namespace {

constexpr int kFlushMs = 1000;

Settings with_group(Settings settings, const std::string& name) {
  // As for a Consumer.
  settings.emplace("reconnect.backoff.ms", "20");
  settings["group.id"] = name;
  settings["enable.auto.commit"] = "false";
  return settings;
}

}  // namespace

Group::Group(Settings settings, const std::string& name, std::string signature)
    : signature_(std::move(signature)),
      client_(new_client(RD_KAFKA_CONSUMER, configuration(with_group(std::move(settings), name)))),
      answers_(rd_kafka_queue_new(client_.get())) {}

// Closing would wait for brokers that are away.
Group::~Group() {
  answers_.reset();
  rd_kafka_destroy_flags(client_.release(), RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

TopicPositions Group::committed_by_others(const TopicPositions& partitions) {
  TopicPositions found;
  if (partitions.empty()) return found;
  const PartitionList list(partitions);
  require(rd_kafka_committed(client_.get(), list.get(), kAnswerMs));
  for (const auto& item : list.items()) {
    require(item.err, item.topic);
    if (item.offset < 0 || bytes_at(item.metadata, item.metadata_size) == signature_) continue;
    found[item.topic][Partition{item.partition}] = Offset{item.offset};
  }
  return found;
}

void Group::tell(const TopicPositions& positions) {
  rd_kafka_poll(client_.get(), 0);
  take_answers(0);
  if (positions.empty()) return;
  const PartitionList list(positions);
  for (rd_kafka_topic_partition_t& item : list.items()) {
    // The list frees it.
    item.metadata = strdup(signature_.c_str());
    item.metadata_size = signature_.size();
  }
  if (!rd_kafka_commit_queue(client_.get(), list.get(), answers_.get(), nullptr, nullptr)) {
    ++unanswered_;
  }
}

void Group::flush() { take_answers(kFlushMs); }

void Group::take_answers(int wait_ms) {
  for (; unanswered_ > 0; --unanswered_) {
    rd_kafka_event_t* answer = rd_kafka_queue_poll(answers_.get(), wait_ms);
    if (answer == nullptr) return;
    rd_kafka_event_destroy(answer);
  }
}

}  // namespace cleave::kafka
