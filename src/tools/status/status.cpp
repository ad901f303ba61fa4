#include "tools/status/status.h"

#include <algorithm>

namespace cleave::status {

void Total::add(const Shard& shard) {
  ++shards;
  if (!shard.size) ++unknown;
  known_bytes += shard.size.value_or(0);
  largest = std::max(largest, shard.size.value_or(0));
}

Size Total::size() const { return unknown == 0 ? Size{known_bytes} : std::nullopt; }

std::optional<double> Total::skew() const {
  if (unknown > 0 || known_bytes == 0) return std::nullopt;
  return static_cast<double>(largest) * shards / static_cast<double>(known_bytes);
}

Total total_of(const Table& table) {
  Total total;
  for (const Shard& shard : table.shards) total.add(shard);
  return total;
}

Total total_on(NodeId node, const Status& status) {
  Total total;
  for (const Table& table : status.tables) {
    for (const Shard& shard : table.shards) {
      if (shard.node == node) total.add(shard);
    }
  }
  return total;
}

}  // namespace cleave::status
