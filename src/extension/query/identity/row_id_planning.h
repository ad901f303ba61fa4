#pragma once

// Makes a distributed table's ctid unique: queries see the ids of row_id.cpp. Both functions are
// called as the planner's own are, and may raise a server error.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace cleave::extension {

// Replaces each mention of such a ctid. Returns null, or what the plan must also depend on because
// a function was inlined for this.
const PlannerGlobal* put_row_ids_in(Query* query);

// Adds the ways to reach a shard's rows by their ids without reading the others.
void add_row_id_paths(PlannerInfo* root, RelOptInfo* shard, const RangeTblEntry* entry);

// InvalidOid until this process has put an id into a query.
Oid row_id_function();

// A call of one of the functions in 22_row_ids.sql.
Expr* row_id_call(const char* function, Expr* shard, Expr* argument);

}  // namespace cleave::extension
