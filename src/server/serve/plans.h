#pragma once

#include "server/bridge/scope.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace cleave::server {

struct ServedPlan {
  Arena arena;
  PlannedStmt* plan = nullptr;
  bool valid = true;
};

// The plan of a RemoteQuery, with its relations locked. It checks no privilege and no policy.
std::shared_ptr<const ServedPlan> served_plan(std::string_view text,
                                              std::vector<Oid> parameter_types, Oid role);

// Acts as a role, with the session's search_path. Cheaper than ActAs, for the path of each row.
class RunAs {
 public:
  explicit RunAs(Oid role);
  RunAs(const RunAs&) = delete;
  RunAs& operator=(const RunAs&) = delete;
  ~RunAs();

 private:
  Oid previous_role_ = InvalidOid;
  int previous_context_ = 0;
  int settings_level_;
};

}  // namespace cleave::server
