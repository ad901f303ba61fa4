#pragma once

#include "extension/cluster/serve/context.h"
#include "extension/pg/scope.h"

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
};

// The plan of a RemoteQuery, with its relations locked. It checks no privilege and no policy.
std::shared_ptr<const ServedPlan> served_plan(std::string_view text,
                                              std::vector<Oid> parameter_types,
                                              const Exchange& exchange);

}  // namespace cleave::extension
