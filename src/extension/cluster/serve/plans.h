#pragma once

#include "extension/cluster/serve/context.h"
#include "extension/pg/scope.h"
#include "extension/pg/steps.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace cleave::extension {

struct ServedPlan {
  Arena arena;
  PlannedStmt* plan = nullptr;
  // Whether it can run a function that is not built in, which may rely on the search path.
  bool calls_users_code = true;
  bool valid = true;
  // The last transaction that made or changed one of the indexes that it could use.
  TransactionId newest_index = InvalidTransactionId;
};

// The plan of a RemoteQuery, with its relations locked. It checks no privilege and no policy.
std::shared_ptr<const ServedPlan> served_plan(std::string_view text,
                                              std::vector<Oid> parameter_types,
                                              const Exchange& exchange);

// An index lacks the rows that were gone before it was built, and the sight may still show those.
// This step notes the indexes of a served plan, and takes out the ones that are too new.
void leave_out_new_indexes(RelOptInfo* relation);

}  // namespace cleave::extension
