#pragma once

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Gives a new shard the table's row triggers, enabled as they are there. A foreign key is a set of
// such triggers at both its ends, so this also extends the keys from and to the table to the shard.
void clone_row_triggers(Oid table, const Target& shard);

}  // namespace cleave::extension
