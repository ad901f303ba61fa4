#pragma once

// A randomly distributed table is hash-partitioned on an expression that reads no column and
// gives the key that was drawn for the running statement. In the catalog and in a job's plan, the
// name of its distribution column is empty.

#include "core/base/sql.h"
#include "extension/pg/scope.h"

namespace cleave::extension {

// The expression, for the table of that name on any node.
Sql random_key_text(Oid table);
// Makes it the partition key of a table that has none.
void store_random_key(Relation table);

// Goes by the partition key, because a restore may load rows before it loads cleave's catalog.
bool has_random_key(Oid table);

}  // namespace cleave::extension
