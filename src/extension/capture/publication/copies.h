#pragma once

// Keeps the workers' copies of the publications, within the current transaction. The extension's
// SQL says what a copy is.

#include "core/base/ids.h"
#include "extension/cluster/node/probe.h"

namespace cleave::extension {

// Throws if a worker that is behind cannot be reached.
void send_publications(const std::set<NodeId>& nodes);
void send_publications();
// For a change that only stand-ins feel. It waits for no other transaction and needs no worker to
// be up; what it leaves out, the maintenance sends.
void offer_publications();
// For the maintenance, outside a transaction.
void complete_publications(const Probes& probes);

// After the node has got or lost a table.
void republish(NodeId node);
// For a node that leaves.
void withdraw_publications(NodeId node);

}  // namespace cleave::extension
