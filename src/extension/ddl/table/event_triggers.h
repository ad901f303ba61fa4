#pragma once

// Event triggers see a statement on a distributed table as they would on a plain one: the table
// and not its shards, and only once the statement is complete on all shards and nodes.

#include "extension/pg/statement.h"

namespace cleave::extension {

// Runs `work`, which runs the statement, and then the statement's sql_drop and ddl_command_end
// triggers. Those of table_rewrite fire once for a table, whatever its shards.
void with_event_triggers(const Statement& statement, const std::function<void()>& work);

// For an ALTER TABLE or ALTER INDEX of which the server has been left nothing to do, and so
// nothing to list in pg_event_trigger_ddl_commands().
void report_as_altered(Oid relation);

// The steps of the server's two hooks on the calls of functions.
bool is_watched_trigger(Oid function);
void intercept_watched_trigger(FmgrInfo* function);

}  // namespace cleave::extension
