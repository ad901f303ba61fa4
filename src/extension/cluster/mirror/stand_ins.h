#pragma once

// A worker's copy of a publication lists a stand-in for each table that the worker lacks. It has
// the table's name, and so must make way for it.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace cleave::extension {

// Exclusive for whoever changes the copies. False if that would take a wait that is not wanted.
bool lock_publication_copies(LOCKMODE mode, bool wait);

// Call before shells are made or dropped. Publications then stay as they are until the end of the
// transaction.
void keep_publications_still();

// Before the node gets a table or a row type of that name.
void drop_stand_in(NodeId node, Oid table);

}  // namespace cleave::extension
