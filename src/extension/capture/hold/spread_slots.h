#pragma once

// Slots that exist under one name on every node, so that their client misses nothing on a worker
// that is added while it is away. Slots are not transactional: they stay if the caller aborts.

#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

void spread_slot(const std::string& name);
void drop_slot_everywhere(const std::string& name);

// For a node that joins, before the transaction writes there, and for one that leaves.
void give_spread_slots(const ClusterNode& node);
void take_spread_slots(const ClusterNode& node);

}  // namespace cleave::extension
