#pragma once

// Puts holds on slots, so that clients which read every node get each row's changes in order.
// The holds are made as the current transaction commits. No writer waits for them.

#include "extension/reshard/record/plan.h"

namespace cleave::server {

// For a cutover, with its locks held: the new nodes' slots wait for the old nodes'.
void order_streams_across(JobId job, const Plan& plan);

// Only the coordinator sends a TRUNCATE. Its slots wait for the workers' earlier changes, and the
// workers' later ones wait for it.
void order_streams_around_truncate(Oid table, NodeId worker);

// Call while the library is preloaded, after extend_transactions_to_nodes().
void watch_truncations();

}  // namespace cleave::server
