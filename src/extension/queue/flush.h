#pragma once

#include "core/base/sql.h"

namespace cleave::extension {

// A condition on cleave_internal.batch that no later batch meets.
Sql batches_so_far();

// Returns when each batch that meets the condition is broken, or its delivery is decided. Throws
// what keeps a sender from delivering.
void wait_for_senders(const Sql& batches);

// The same, but it just returns once none has been delivered for a few seconds.
void wait_while_senders_advance(const Sql& batches);

}  // namespace cleave::extension
