#pragma once

// How a worker's prepared transaction learns its outcome. Its name goes into
// cleave_internal.commit_record in the coordinator's own transaction, and so is there just if that
// commits.

#include "core/base/prepared_name.h"

namespace cleave::extension {

// Ties a new name to the current transaction. Call it before the node prepares under that name.
PreparedName record_decision(NodeId node);

enum class Decision : std::uint8_t {
  // The backend that prepared the transaction is still seeing to it.
  pending,
  // It has committed here, but a failover could still undo that.
  awaits_standbys,
  commit,
  roll_back,
};

// What to do with the transaction that a worker has prepared under this name.
Decision decision_on(const PreparedName& name);

}  // namespace cleave::extension
