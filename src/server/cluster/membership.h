#pragma once

// Changes to the list of workers, within the current transaction.

#include "server/cluster/successor.h"

namespace cleave::server {

// Throws on a worker, and in a transaction that cannot write.
void require_coordinator(const char* action);

// Waits for a change of the list that is under way, and keeps others off until the transaction
// ends.
void hold_node_list();

// The id is ignored. Returns the id that the node has, or had already.
NodeId add_node(ClusterNode node);
void remove_node(NodeId id);
void set_node_weight(NodeId id, float weight);
void update_node(NodeId id, const std::string& host, int port, MissingShards missing);

}  // namespace cleave::server
