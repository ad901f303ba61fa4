#pragma once

#include "extension/cluster/node/probe.h"

namespace cleave::extension {

// Once a backend has waited for a worker for deadlock_timeout, looks for cycles of lock waits that
// no single node can see, and fails one transaction in each. Call it outside a transaction.
void break_deadlocks(Probes& probes);

}  // namespace cleave::extension
