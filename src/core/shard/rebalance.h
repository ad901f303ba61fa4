#pragma once

// Chooses few moves that give each node a share of the data in proportion to its weight.

#include <map>
#include <vector>

#include "core/base/ids.h"

namespace cleave {

// Colocated shards, which move as one.
struct ShardGroup {
  // Any one of them.
  ShardId shard;
  NodeId node;
  // Groups of size zero are spread by their number, since they may all grow.
  std::int64_t size = 0;

  bool operator==(const ShardGroup&) const = default;
};

// A node that is not listed has weight zero. At least one weight must be above zero.
using Weights = std::map<NodeId, double>;

// Both return the groups that move, each with its new node.

// Empties the nodes of weight zero, and evens out the others unless all are within 5% of their
// share.
std::vector<ShardGroup> plan_rebalance(const std::vector<ShardGroup>& groups,
                                       const Weights& weights);
// Empties one node, and leaves the other groups where they are.
std::vector<ShardGroup> plan_drain(const std::vector<ShardGroup>& groups, Weights weights,
                                   NodeId node);

}  // namespace cleave
