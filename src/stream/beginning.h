#pragma once

#include "feed/sink.h"
#include "stream/source.h"

namespace cleave::stream {

// Unless the stream has begun before, makes its slot on every node, after delivering a snapshot if
// asked to. The coordinator's slot comes last and marks the beginning as complete, so this can run
// again after any failure.
void begin_stream(const Source& source, bool snapshot, Session& coordinator, feed::Sink& sink,
                  pq::Waiter& waiter);

}  // namespace cleave::stream
