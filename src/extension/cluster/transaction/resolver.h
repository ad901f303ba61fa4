#pragma once

#include "extension/cluster/node/probe.h"

namespace cleave::extension {

// Starts to complete the transactions that backends have left prepared on a worker, and to delete
// the commit records that it no longer needs. Needs a transaction.
void resolve_prepared_transactions(Probe& probe);

}  // namespace cleave::extension
