#pragma once

// A table that was partitioned before it was distributed goes on getting new partitions.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace cleave::extension {

// Null unless the command is ALTER TABLE ... ATTACH PARTITION.
const RangeVar* partition_attached_by(const AlterTableStmt* command);

// Does nothing unless the relation is a partition of such a table.
void distribute_like_parent(Oid relation);

}  // namespace cleave::extension
