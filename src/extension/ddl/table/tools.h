#pragma once

// pg_dump and pg_repack choose their tables from the system catalog, where they cannot tell a shard
// from any other partition, or cleave's catalog from a user's table.

#include "extension/pg/statement.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// Refuses what would replace the files or rows of a table behind cleave's back.
void refuse_to_rebuild(const Node* statement);

// Gives those tools' queries the answers that they need.
PlannedStmt* adapt_tool_query(Planning planning);

}  // namespace cleave::extension
