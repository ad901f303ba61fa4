#pragma once

// A row crosses when an UPDATE gives it a key of another shard. The server deletes it in one shard
// and inserts it in the other, and would fire the triggers of both. Here it still does the two
// writes, with the shards' triggers out of its sight, and those of an UPDATE are fired instead.
// A row that leaves a partition of the user's own is left to the server.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace cleave::extension {

// For an UPDATE, MERGE or ON CONFLICT DO UPDATE of a distributed table, before it runs.
void watch_crossings(ModifyTableState* write);

}  // namespace cleave::extension
