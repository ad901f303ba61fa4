#pragma once

// How a worker's prepared transaction learns its outcome. It is named cleave_XID_NODE_RANDOM, with
// the coordinator's 64-bit transaction id. The name goes into cleave_internal.commit_record in the
// coordinator's own transaction, and so is there just if that commits.

#include <string>

#include "core/base/ids.h"

namespace cleave::extension {

// Ties a new name to the current transaction. Call it before the node prepares under that name.
std::string record_decision(NodeId node);

enum class Decision : std::uint8_t {
  // The backend that prepared the transaction is still seeing to it.
  pending,
  // It has committed here, but a failover could still undo that.
  awaits_standbys,
  commit,
  roll_back,
};

// What to do with the transaction that a worker has prepared under this name.
Decision decision_on(const std::string& name);

}  // namespace cleave::extension
