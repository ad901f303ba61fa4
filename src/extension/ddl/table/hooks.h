#pragma once

// The steps that keep DDL away from a running job, and that make a distributed table behave as
// the plain table that it was.

#include "extension/pg/statement.h"

namespace cleave::extension {

// Checks, adapts and completes a utility statement, by one of the functions below.
void run_as_on_plain_table(Statement& statement);
// Sees each object that is created, altered or dropped, whichever statement led to it.
void follow_object_change(const ObjectEvent& change);
// Whether a DDL statement is running, other than one that only rebuilds storage.
bool is_changing_definitions();

// ONLY in a query does not hide a table's shards. The second returns whether it has described the
// table anew.
PlannedStmt* include_shards_of_targets(Planning planning);
bool describe_with_shards(PlannerInfo* root, Oid table, RelOptInfo* relation);

// A new row's generated columns have their own types.
void retype_generated_columns(ModifyTableState* write);

// Each of these runs the statement, with what a distributed table needs before and after it.
void run_alter_table(Statement& statement);
void run_cluster(Statement& statement);
void run_copy(Statement& statement);
void run_create_index(Statement& statement);
void run_create_table(Statement& statement);
void run_drop(Statement& statement);
void run_drop_index_concurrently(Statement& statement);
void run_grant(Statement& statement);
void run_reindex(Statement& statement);
void run_rename(Statement& statement);
void run_set_schema(Statement& statement);
void run_truncate(Statement& statement);
void run_vacuum(Statement& statement);

}  // namespace cleave::extension
