#pragma once

// The tables of a colocation group have the same layout and the same type of key, so equal keys
// are in shards of the same slice, on the same node.

#include "extension/reshard/record/plan.h"
#include "extension/reshard/record/request.h"

namespace cleave::extension {

struct PlacedSlice {
  Slice slice;
  NodeId node;

  auto operator<=>(const PlacedSlice&) const = default;  // NOLINT(modernize-use-nullptr)
};
using Layout = std::vector<PlacedSlice>;

struct Group {
  ColocationId id;
  bool is_default;
  Layout layout;
};

// In the order of the slices.
Layout layout_of(Oid table);
// A node for each of so many shards, by weight. The coordinator, while no worker takes any.
std::vector<NodeId> spread_over_workers(std::size_t count);
Layout even_placement(int shard_count);

// The group that the request puts its table into when the key is `column`. It keeps its layout
// until the transaction ends.
Group choose_group(const Request& request, const std::string& column);

// Keeps the group's layout from changing until the transaction ends, and returns it.
Group join_group_of(const Request& request, Oid table);

// The tables of the group that are not partitions, each free of jobs and the requester's own.
// No table joins the group until the transaction ends.
std::vector<Oid> claim_group(const Request& request, ColocationId group);

// Whether the group has other tables than this one and its partitions.
bool has_partners(Oid table);

}  // namespace cleave::extension
