#pragma once

#include "extension/cluster/node/probe.h"

namespace cleave::extension {

// Starts to release the holds whose awaited slots have come far enough, and logs those that last.
// Returns whether there is a recent one, which is worth another look soon. Needs a transaction.
bool release_holds(Probes& probes);

// Removes the holds from this node's catalog, durably.
void delete_holds(const std::vector<std::int64_t>& ids);

// Waits a little for the node's slots to deliver what others wait for. Throws if they do not.
void require_not_awaited(const ClusterNode& node);

// For a node that leaves the cluster. The maintenance releases the workers that wait for it.
void forget_holds_of(NodeId node);

}  // namespace cleave::extension
