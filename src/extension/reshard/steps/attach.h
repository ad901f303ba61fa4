#pragma once

// Does in the catalog what ATTACH PARTITION does. The stock command would scan the shard for its
// bound and its foreign keys, and rebuilds the table's list of partitions for each one added.

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// The caller holds the table exclusively, and vouches for the targets' rows.
void attach_targets(const PlannedTable& table);

// Drops a shard, with the parts of other tables' foreign keys that point at it.
void drop_shard(Oid shard);

}  // namespace cleave::extension
