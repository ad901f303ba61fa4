#pragma once

// What the current transaction has changed in reference tables, on its way to the copies. An update
// is a row lost and a row gained. The copies have it all only at commit, and before any DDL.

#include "core/base/ids.h"
#include "extension/pg/scope.h"

namespace cleave::extension {

// The steps of a subtransaction's end.
void hand_reference_changes_to_parent();
void drop_reference_changes();

// Either row may be null.
void note_reference_change(Relation table, HeapTuple lost, HeapTuple gained);

// Leaves out the tables that a running statement is still changing.
void send_reference_changes();

// Whether a plan may read the copies in place of the table. Not once the transaction has changed
// it, nor under a snapshot that is older than they are. Cached plans are dropped as this changes.
bool may_read_copies(Oid table);

// Fills empty copies. The caller has locked out other writers.
void fill_copies(Oid table, const std::vector<NodeId>& nodes);
// Empties all copies first.
void refill_copies(Oid table);

}  // namespace cleave::extension
