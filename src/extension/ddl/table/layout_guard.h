#pragma once

// Refuses what would lose a shard's rows, or make it differ from its table in a way that matters.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace cleave::extension {

// Each does nothing unless the relation is a shard, or a table that holds shards.
void refuse_to_break_layout(const AlterTableCmd* action, Oid relation);
void refuse_to_move_shard(Oid relation);
void refuse_partition_beside_shards(Oid relation);

// Whether the action gives a table another access method than heap.
bool leaves_heap(const AlterTableCmd* action);

}  // namespace cleave::extension
