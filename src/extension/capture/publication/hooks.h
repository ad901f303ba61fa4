#pragma once

// The steps by which publications treat a distributed table as the plain table that it was.

#include "extension/pg/steps.h"

namespace cleave::extension {

// pg_get_publication_tables() lists the table in place of its shards.
PlannedStmt* redirect_publication_listing(Planning planning);
// CREATE and ALTER PUBLICATION take a row filter or a column list for it.
void adapt_publication_command(Statement& statement);
// An UPDATE or DELETE that its publications could not describe is refused.
void check_replica_identity(ModifyTableState* state);

}  // namespace cleave::extension
