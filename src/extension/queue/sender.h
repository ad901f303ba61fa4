#pragma once

// Each node with batches has a background process, which the launcher keeps running as it does a
// job's. A batch is deleted in the transaction that inserts its rows, and that commits on all nodes
// or on none, so each is delivered exactly once.
//
// A sender serves the node's lanes in turns. For each turn it keeps a further sender in reserve,
// which starts if the turn takes long, and serves the other lanes meanwhile.

#include "extension/pg/process/registry.h"

namespace cleave::extension {

constexpr bool is_sender(JobKey key) { return key.job < kMaintenance; }

// Does not throw, and does not cut a back-off short.
void wake_sender(NodeId node);
void hurry_sender(NodeId node);

// For the launcher.
void start_sender(JobKey key);

}  // namespace cleave::extension
