#pragma once

// A client that is sent open transactions may apply them at once. In a cluster, that would pass the
// holds which a TRUNCATE makes only when it commits: the client would keep rows that are gone, or
// wait for ever for a lock of its own.

#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

// Call when the base plugin has started. The server then sends each transaction at its end.
void forbid_streaming_in_a_cluster(LogicalDecodingContext* context);

}  // namespace cleave::extension
