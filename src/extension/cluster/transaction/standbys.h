#pragma once

// What this server's synchronous standbys have. Whatever they lack is undone by a failover, so no
// other node may act on it.

#include "core/base/lsn.h"

namespace cleave::extension {

// Whether the session's synchronous_commit asks for more than the local disk.
bool commit_awaits_standbys();

// True also if there are to be no synchronous standbys.
bool standbys_have(Lsn position);

// The commit of a transaction that wrote no WAL here waits for no standby. This has it wait if
// synchronous_commit promises that they show it.
void keep_promise_of_remote_apply();

}  // namespace cleave::extension
