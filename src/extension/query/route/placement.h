#pragma once

#include "core/shard/layout.h"
#include "extension/catalog/lookup.h"

namespace cleave::extension {

// Where the shards of a table are.
struct Placement {
  // In the order of their slices, so that colocated shards have the same position.
  std::vector<Shard> shards;
  SliceIndex index;
  std::size_t remote_shards;

  bool matches(const Placement& other) const;
};

// Null unless the table's own partitions are shards, all of them on workers. Cached.
std::shared_ptr<const Placement> remote_placement(Oid table);
// The same for a table whose shards are all here.
std::shared_ptr<const Placement> local_placement(Oid table);

}  // namespace cleave::extension
