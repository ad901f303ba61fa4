#pragma once

// How a worker's prepared transaction learns its outcome. It is named cleave_XID_NODE_RANDOM, with
// the coordinator's 64-bit transaction id. The name goes into cleave_internal.commit_record in the
// coordinator's own transaction, and so is there just if that commits.

#include <string>

#include "base/ids.h"

namespace cleave::server {

// Ties a new name to the current transaction. Call it before the node prepares under that name.
std::string record_decision(NodeId node);

// Whether the backend that prepared a transaction under this name is still seeing to it. If not,
// a later look at the commit records tells the outcome.
bool is_being_decided(const std::string& name);

}  // namespace cleave::server
