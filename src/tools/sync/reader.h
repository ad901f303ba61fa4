#pragma once

#include "tools/sync/allowance.h"
#include "tools/sync/load_queue.h"

namespace cleave::sync {

// The memory of the whole process.
struct Budgets {
  explicit Budgets(std::size_t sources)
      : batches{std::size_t{48} << 20U, sources}, buffered{std::size_t{32} << 20U, sources} {}

  // Open and queued.
  Budget batches;
  // Messages that wait for older ones in other partitions.
  Budget buffered;
};

// Feeds one source's pipelines until the waiter throws, or until a drain is complete.
void read_source(const Context& context, const SourceConfig& source, LoadQueue& queue,
                 Budgets& budgets, pq::Waiter& waiter);

}  // namespace cleave::sync
