#pragma once

// A shard's changes are in the WAL of the node that holds it. So when a job takes rows to another
// node, the table's clients must read that node too, and in the right order.

#include "extension/capture/hold/order.h"
#include "extension/reshard/record/plan.h"
#include "extension/reshard/record/request.h"

namespace cleave::extension {

// The ways that rows may take between different nodes. Call it before the cutover.
std::set<Passage> passages_of(const PlannedTable& table);

// For a cutover, with its locks held: the new nodes' slots wait for the old nodes'.
void order_streams_across(JobId job, const Plan& plan);

// Throws if rows would leave a node on which a client reads them for one with no slot, or if the
// current transaction has changed them on a worker.
void require_readers_follow(const Request& request, const PlannedTable& table);

}  // namespace cleave::extension
