#pragma once

#include <optional>

#include "tools/feed/sink.h"
#include "tools/stream/source.h"

namespace cleave::stream {

struct FollowOptions {
  // Whether a stream that has not run before begins with the rows that are there.
  bool snapshot = false;
  // Whether to return once everything now in the source is delivered.
  bool drain = false;
  // How long a server may stay out of reach. For ever when empty.
  std::optional<Duration> patience;
  // Whether to begin anew, and not to fail, if the slot is gone or was moved since the last run.
  bool start_over = false;
};

// Writes the publication's changes on all nodes to the sink, in order per key. When the waiter
// throws program::Stopped, it confirms what the sink can deliver in a few seconds, and rethrows.
// The source's database, id and topics are filled in from the connection.
void follow(Source source, const FollowOptions& options, feed::Sink& sink, pq::Waiter& waiter);

}  // namespace cleave::stream
