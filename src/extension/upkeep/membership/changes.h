#pragma once

// Changes to the list of workers, within the current transaction.

#include "extension/upkeep/membership/successor.h"

namespace cleave::extension {

// The id is ignored. Returns the id that the node has, or had already.
NodeId add_node(ClusterNode node);
void remove_node(NodeId id);
void set_node_weight(NodeId id, float weight);
void update_node(NodeId id, const std::string& host, int port, MissingShards missing);

}  // namespace cleave::extension
