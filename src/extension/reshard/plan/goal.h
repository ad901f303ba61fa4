#pragma once

#include "extension/reshard/plan/colocation.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// What a table and all its partitions become.
struct Goal {
  // Empty for a plain table.
  std::optional<Distribution> distribution;
  Layout layout;
};

// Adds to the plan the sources and targets that take the table and its partitions to the goal.
void plan_tree(const Request& request, Oid table, const Goal& goal, Plan& plan);

}  // namespace cleave::extension
