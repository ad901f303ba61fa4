#pragma once

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// A foreign key looks for its parent row with the transaction's snapshot in a plain table, but with
// the newest in a partitioned one. This step gives a distributed table the former, so that
// REPEATABLE READ cannot refer to a row that it does not see.
void look_for_parent_in_own_snapshot(QueryDesc* query, int flags);

}  // namespace cleave::extension
