#pragma once

// What becomes of a layout when a request names some of its shards.

#include "extension/reshard/plan/colocation.h"

namespace cleave::extension {

// Throws when there is no such shard.
Oid table_of_shard(ShardId shard);

// The table's layout once the request's shards are split or merged.
Layout replace_shards(const Request& request);
// The table's layout once these shards, of any tables of its group, are on these nodes.
Layout move_shards(Oid table, const std::map<ShardId, NodeId>& destinations);

}  // namespace cleave::extension
