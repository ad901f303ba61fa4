#pragma once

// A worker that holds shards of a table has a shell of it: a hash-partitioned table of the same
// name, owner, grants, columns, checks, indexes and replica identity, whose partitions are that
// worker's shards. Defaults, triggers, foreign keys and policies stay on the coordinator.
// A reference table's copy is the same, but plain.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// Creates the shell, or without a column the empty copy, and all that it depends on, within the
// current transaction. Does nothing if the node has it. Throws if it has another table of the name.
void mirror_table(NodeId node, Oid table, const std::optional<std::string>& distribution_column);

// Throws, with the reason and the way out, if workers could not hold the table's rows.
void require_mirrorable(Oid table);

}  // namespace cleave::extension
