#pragma once

// ADD CONSTRAINT ... USING INDEX, which the server refuses on a partitioned table. It is how an
// index that was built concurrently becomes a key.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace cleave::extension {

// Takes those actions out of the command, and leaves the SET NOT NULL that a primary key implies.
std::vector<Constraint*> take_index_constraints(AlterTableStmt* command, Oid table);

void add_constraint_using_index(Oid table, const Constraint* constraint);

}  // namespace cleave::extension
