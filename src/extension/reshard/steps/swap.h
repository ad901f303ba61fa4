#pragma once

#include "extension/pg/locks.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// The locks on what applications use that swap_tables() takes, tables before their parts.
std::vector<NeededLock> locks_for_swap(const Plan& plan);

// Puts the targets, filled and indexed, in the place of the sources, and records the new layout.
// It changes only the catalog, so its time does not depend on the number of rows.
void swap_tables(const Plan& plan);

}  // namespace cleave::extension
