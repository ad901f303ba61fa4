#pragma once

// Whether a server is fit to be a worker. A refusal gives the reason and the way out.

#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

// Checks the server at the node's address. Only then creates the database and the extension there,
// where they are missing. These two stay if the current transaction aborts.
void admit(const ClusterNode& node);

// Throws unless the database is free to join this cluster.
void require_unattached(const ClusterNode& node, Session& database);

// Throws unless the server at the node's address is that very node, and is fit to go on.
void require_same_node(const ClusterNode& node);

}  // namespace cleave::extension
