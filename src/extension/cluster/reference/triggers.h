#pragma once

// The internal triggers of a reference table. On the coordinator they report each change, and on a
// worker they keep applications from writing to the copy. pg_dump leaves them out.

#include "extension/pg/guard.h"

namespace cleave::extension {

// Gives the table its catalog row and its triggers, or takes them away.
void mark_as_reference(Oid table);
void unmark_as_reference(Oid table);

// The tables that have a catalog row and no triggers, as a restore or pg_upgrade leaves them.
std::vector<Oid> reference_tables_without_triggers();
void add_reference_triggers(Oid table);

// ALTER TABLE … DISABLE TRIGGER ALL reaches internal triggers too.
void keep_reference_triggers_enabled(Oid table);

}  // namespace cleave::extension
