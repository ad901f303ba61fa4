#pragma once

// The coordinator's side of cluster/node/following.h: making a worker follow this server, and
// keeping it informed.

#include "extension/cluster/node/probe.h"

namespace cleave::extension {

// To that worker of the current database, whichever coordinator it follows. Only for a function
// that is the administrator's word.
pq::Connection connect_unclaimed(const ClusterNode& worker);

// From here on the worker refuses every other server, whether or not this transaction commits.
void make_follow(const ClusterNode& worker, Session& unclaimed);

// Throws if this server is a copy that some worker does not follow.
void require_tenure(const char* action);

// Tells the worker how far the WAL has come, now and then. Needs a transaction.
void report_tenure(Probe& probe);
// A new connection may lead to a server that has heard nothing.
void forget_reports_to(NodeId worker);

// Call when the server has started, so that pg_upgrade does not turn a copy into the original.
void disown_tenure_of_original();

}  // namespace cleave::extension
