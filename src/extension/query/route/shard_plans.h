#pragma once

// The server's generic plan for a partitioned table locks every partition each time it runs, so it
// rather plans anew. Here a KeyedQuery gets a plan for each shard, made when its first key arrives.
// What the server caches is a placeholder, which gives way to one of them as the executor starts.

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

extern "C" {
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
}

namespace cleave::extension {

void register_shard_plans();
void choose_shard_plan(QueryDesc* run, int flags);

// The placeholder, or null if the statement is no KeyedQuery.
PlannedStmt* plan_by_key(const Query* query, const char* text, int options);

}  // namespace cleave::extension
