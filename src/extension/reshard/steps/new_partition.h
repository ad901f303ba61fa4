#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// Gives a table that has just become a partition of a distributed table its parent's layout and
// colocation group, in the current transaction. Its own partitions follow.
void distribute_new_partition(Oid partition);

}  // namespace cleave::extension
