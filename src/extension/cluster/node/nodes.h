#pragma once

// The servers of the cluster, as the catalog lists them. Cached.

#include "core/pq/connection.h"
#include "extension/catalog/lookup.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

struct ClusterNode {
  NodeId id;
  std::string host;
  int port;
  float weight;

  // As in: node 2 (db2:5432)
  std::string title() const { return fmt::format("node {} ({}:{})", id.value(), host, port); }
};

// Call while the library is preloaded.
void define_node_settings();

// In the order of their ids. None on a worker.
std::vector<ClusterNode> worker_nodes();
// Throws when there is no such worker.
ClusterNode find_node(NodeId id);

// How this database's namesake on a node is reached, as a superuser and with fixed formats.
// It may hold a password: never show it.
pq::Address address_of(const ClusterNode& node);

// A connection of its own, outside the current transaction. A failure names the node.
pq::Connection connect_to(const ClusterNode& node, const std::string& application_name);

// Throws on a worker, and in a transaction that cannot write.
void require_coordinator(const char* action);

// Waits for a change of the list that is under way, and keeps others off until the transaction
// ends.
void lock_node_list();

}  // namespace cleave::extension
