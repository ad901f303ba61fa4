#pragma once

#include "extension/reshard/record/plan.h"
#include "extension/reshard/record/request.h"

namespace cleave::extension {

// Checks a request and works out what it replaces, without changing anything. No other reshape of
// the same tables is planned until the transaction ends.
Plan plan_for(const Request& request);

// Gives a plain partition of a distributed table its parent's layout.
Plan plan_for_new_partition(const Request& request, Oid parent);

}  // namespace cleave::extension
