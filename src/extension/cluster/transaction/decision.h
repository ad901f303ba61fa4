#pragma once

// How a worker's prepared transaction learns its outcome. Its name goes into
// cleave_internal.commit_record in the coordinator's own transaction, and so is there just if that
// commits.

#include "core/base/error.h"
#include "core/base/prepared_name.h"

namespace cleave::extension {

// How COMMIT PREPARED fails for the slower of a backend and the resolver.
inline constexpr SqlState kCompletedByAnother = sqlstate::kUndefinedObject;
inline constexpr SqlState kBeingCompletedByAnother = sqlstate::kWrongState;

// Ties a new name to the current transaction. Call it before the node prepares under that name.
PreparedName record_decision(NodeId node);

enum class Decision : std::uint8_t {
  // The coordinator's transaction has not ended.
  pending,
  // It has committed here, but a failover could still undo that.
  awaits_standbys,
  // Its backend may still be seeing to that. Readers of the worker wait, so do not wait for it.
  commit,
  roll_back,
};

// What to do with the transaction that a worker has prepared under this name.
Decision decision_on(const PreparedName& name);

}  // namespace cleave::extension
