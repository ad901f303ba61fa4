#pragma once

#include <vector>

#include "tools/sync/batch.h"

namespace cleave::sync {

// Notices that a row's messages have moved to another partition, among pipelines that load side by
// side. It keeps hashes, of a bounded number of keys.
class Crossings {
 public:
  // True when all that came before must be loaded first. It then starts afresh from this entry.
  bool needs_barrier(const Entry& entry);

 private:
  bool note(std::uint64_t hash, Partition partition);
  static std::uint64_t hash_of(const Shape& shape, change::Tuple tuple);

  // Each is a hash with the partition in its low bits, or zero.
  std::vector<std::uint64_t> slots_;
  std::size_t used_ = 0;
};

}  // namespace cleave::sync
