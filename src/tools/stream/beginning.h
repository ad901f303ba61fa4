#pragma once

#include "tools/feed/sink.h"
#include "tools/stream/source.h"

namespace cleave::stream {

// Whether the slot still has all that comes after the bookmark. If not, this throws, or with
// `start_over` drops what is left of the slot.
bool can_resume(const Source& source, const feed::Bookmark& bookmark, bool snapshot,
                bool start_over, Session& coordinator);

// Unless the stream has begun before, makes its slot on every node, after delivering a snapshot if
// asked to. The coordinator's slot comes last and marks the beginning as complete, so this can run
// again after any failure.
// With `supersede`, the snapshot begins with a truncate of each table.
void begin_stream(const Source& source, bool snapshot, bool supersede, Session& coordinator,
                  feed::Sink& sink, pq::Waiter& waiter);

}  // namespace cleave::stream
