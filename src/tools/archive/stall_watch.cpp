#include "tools/archive/stall_watch.h"

#include <algorithm>
#include <utility>

namespace cleave::archive {
namespace {

// One or two batches may well lack a partition's messages while a backlog is read.
constexpr int kCommitsToStall = 3;

}  // namespace

std::optional<PartitionId> StallWatch::observe(std::span<const Progress> partitions) {
  if (partitions.empty() || !partitioner_.goes_by_time()) return std::nullopt;
  // An empty optional is less than any time.
  const Progress& slowest = *std::ranges::min_element(partitions, {}, &Progress::time);
  if (std::exchange(time_, slowest.time) != slowest.time) commits_at_time_ = 0;
  if (++commits_at_time_ < kCommitsToStall || !warnings_.due()) return std::nullopt;
  return slowest.partition;
}

}  // namespace cleave::archive
