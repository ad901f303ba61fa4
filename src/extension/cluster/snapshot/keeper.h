#pragma once

// A worker's one idle process, whose xmin keeps the row versions that the coordinator's snapshots
// may still need. It belongs to no database, so it holds VACUUM back in all, as a standby's
// feedback does. Only the holder of the ledger's lock may change its xmin.

#include "extension/pg/guard.h"

extern "C" {
#include "access/transam.h"
}

struct PGPROC;

namespace cleave::extension {

bool keeper_runs();
bool is_keeper(const PGPROC& process);

// Starts it, and returns once it runs. Throws if the server has no room for it.
void start_keeper();

// InvalidTransactionId for none.
TransactionId oldest_kept();
void keep_from(TransactionId oldest);

// For the process itself.
void become_keeper();
void stop_keeping();

}  // namespace cleave::extension
