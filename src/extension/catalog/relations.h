#pragma once

// Finds the relations that a statement is about.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/primnodes.h"
#include "storage/lockdefs.h"
}

namespace cleave::extension {

// InvalidOid if there is no such relation. Takes no lock.
Oid find_relation(const RangeVar* name);
// Also InvalidOid for another role's, so that the server's own refusal comes first.
Oid find_own_relation(const RangeVar* name);
// Likewise, unless the caller may run VACUUM, CLUSTER and REINDEX on it.
Oid find_maintained_relation(const RangeVar* name);
RangeVar* as_relation_name(const List* parts);

// An index's table; any other relation itself.
Oid table_of(Oid relation);

// Whether the relation is a distributed table whose partitions are shards.
bool holds_shards(Oid relation);
// In the order in which the server locks partitions.
std::vector<Oid> lock_shards(Oid table, LOCKMODE lock);
// Itself and its partitions or, for a composite type, the tables of that type and theirs.
std::vector<Oid> relations_altered_with(Oid relation);
// InvalidOid if there is none.
Oid clustered_index_of(Oid table);
// The shard's part of an index of its table; InvalidOid while it has none.
Oid index_on_shard(Oid index, Oid shard);

}  // namespace cleave::extension
