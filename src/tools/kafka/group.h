#pragma once

#include "tools/kafka/client.h"
#include "tools/kafka/position.h"

namespace cleave::kafka {

// A consumer group's committed offsets, without being a member.
class Group {
 public:
  // The signature goes with the offsets that this object commits.
  Group(Settings settings, const std::string& name, std::string signature);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  // Of those of the partitions that have an offset without the signature.
  TopicPositions committed_by_others(const TopicPositions& partitions);
  // For tools that watch the group's lag. A failure is of no consequence.
  void tell(const TopicPositions& positions);
  // Waits a moment for the answer to what was told.
  void flush();

 private:
  void take_answers(int wait_ms);

  std::string signature_;
  Handle<rd_kafka_t> client_;
  Handle<rd_kafka_queue_t> answers_;
  int unanswered_ = 0;
};

}  // namespace cleave::kafka
