#pragma once

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Creates a target's table: empty, with no index, readable by its owner alone, and not yet a
// partition. It has the table's columns and checks, and the storage settings of the sources.
Oid create_target(const PlannedTable& table, const Target& target);

// The replica identity that the table has outside a job.
char own_replica_identity(const PlannedTable& table);

}  // namespace cleave::extension
