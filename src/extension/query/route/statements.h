#pragma once

// These hand a query level to the workers, or leave it untouched if the result could differ.

#include "extension/query/route/route.h"

namespace cleave::extension {

// Where a SELECT stands in its statement.
struct Level {
  bool is_top = false;
  // Whether it is worth routing even without aggregates: the planner could not use conditions
  // from around it, and no cursor stands on its rows.
  bool stands_alone = false;
  // Whether the planner could push a condition on its groups into it.
  bool is_filtered = false;
};

void route_select(Query* query, Level level);

// If it returns true, the statement has become a SELECT of what it returns.
bool route_write(Query* query);

}  // namespace cleave::extension
