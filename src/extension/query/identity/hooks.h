#pragma once

// On a plain table a row has one place, and keeps its identity when its key changes. These hooks
// give a distributed table the same, although the server takes its shards for partitions.

#include "extension/pg/steps.h"

namespace cleave::extension {

PlannedStmt* plan_with_row_ids(Planning planning);
void add_paths_by_row_id(const Paths& paths);
void keep_row_identity(ModifyTableState* write);
void note_opened_cursor(QueryDesc* query, int flags);

}  // namespace cleave::extension
