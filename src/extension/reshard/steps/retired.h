#pragma once

// COMMIT PREPARED removes a dropped table's files before it releases its locks, which would make
// the pause grow with the shard. So a worker's cutover only sets an old shard aside.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

void retire_shard(Oid table, Oid shard);

// Drops the shards that were set aside, once the job's cutover has committed here.
void drop_retired_shards(JobId job);

}  // namespace cleave::extension
