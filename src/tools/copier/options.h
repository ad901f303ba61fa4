#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/pq/connection.h"

namespace cleave::copier {

inline constexpr int kMostThreads = 64;

// What the user asked for.
struct Options {
  pq::Address from;
  pq::Address to;
  // Each is SOURCE or SOURCE=TARGET, with names as SQL writes them.
  std::vector<std::string> tables;
  std::optional<std::string> task;
  // When empty, the task keeps the number that it has.
  std::optional<int> max_workers;
  std::int64_t chunk_bytes = 0;
  // For the tables that are created.
  std::optional<std::string> distribution_column;
  std::optional<int> shard_count;
  bool safe_mode = false;
  double fault_probability = 0;
  bool follow = false;
  bool drain = false;
  // How long failures may go on. For ever when empty.
  std::optional<Duration> patience;
};

}  // namespace cleave::copier
