#pragma once

// What sets this server apart from every copy of it. Its seat outlasts restarts and crashes; a run
// lasts from one of those to the next.

#include "extension/cluster/node/claim.h"
#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

// Not on a standby.
std::string own_seat();
std::string own_run();
// Every later run of this server starts at or after it, and a copy that lacks a commit before it.
Lsn flushed_mark();

std::string random_token();

// For a connection to a worker of one of this server's clusters.
Claim claim_on(const std::string& cluster, NodeId worker);

// In this scope, connections make no claim, and so no worker refuses them.
class Unclaimed {
 public:
  Unclaimed() { is_in_force = true; }
  Unclaimed(const Unclaimed&) = delete;
  Unclaimed& operator=(const Unclaimed&) = delete;
  ~Unclaimed() { is_in_force = false; }

  static inline bool is_in_force = false;
};

// For a connection that has failed. If the worker has found this server behind its own past, it
// gives up its seat, or it would be let in once its WAL had grown back.
void note_if_found_behind(const Error& failure);
// The same, and returns the error to show.
Error connection_failure(const ClusterNode& worker, const Error& cause);

}  // namespace cleave::extension
