#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace cleave::extension {

// Whether some statements of this kind concern a table. Reads no catalog.
bool may_concern_queue(const Node* statement);

// The tables, of those that can have batches, in which the statement would read or change a stored
// row, or after which a row would be inserted differently. Takes no lock on them, and leaves out
// what the caller has no right to change.
std::set<Oid> tables_concerned_by(const Node* statement);

}  // namespace cleave::extension
