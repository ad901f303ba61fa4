#pragma once

#include "core/base/clock.h"
#include "tools/archive/partitioner.h"

namespace cleave::archive {

// Notices a partition that keeps every folder open because its time stands still.
class StallWatch {
 public:
  explicit StallWatch(const Partitioner& partitioner) : partitioner_(partitioner) {}

  // To be called for each commit. Gives the partition when it is time to warn of it.
  std::optional<PartitionId> observe(std::span<const Progress> partitions);

 private:
  const Partitioner& partitioner_;
  std::optional<Time> time_;
  std::int64_t commits_at_time_ = 0;
  Ticker warnings_{std::chrono::minutes{10}};
};

}  // namespace cleave::archive
