#pragma once

#include "tools/archive/archive.h"
#include "tools/stream/follow.h"

namespace cleave::archive {

// Stores the events of stream::follow, a topic for each table, without its repeats.
void archive_publication(stream::Source source, const stream::FollowOptions& options,
                         const Output& output, pq::Waiter& waiter);

}  // namespace cleave::archive
