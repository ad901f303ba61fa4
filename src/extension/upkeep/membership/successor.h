#pragma once

// Whether the server at a new address can take a worker's place.

#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

enum class MissingShards : std::uint8_t { refuse, warn };

// Throws unless it is that node, is the only server that acts as that node, and has its shards.
// Commits there what the coordinator has decided, also if it then throws.
// Returns a connection that it admits whichever coordinator it follows.
pq::Connection require_successor(const ClusterNode& before, const ClusterNode& now,
                                 MissingShards missing);

}  // namespace cleave::extension
