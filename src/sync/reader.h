#pragma once

#include "sync/load_queue.h"

namespace cleave::sync {

// Feeds one source's pipelines until the waiter throws, or until a drain is complete.
void read_source(const Context& context, const SourceConfig& source, LoadQueue& queue,
                 pq::Waiter& waiter);

}  // namespace cleave::sync
