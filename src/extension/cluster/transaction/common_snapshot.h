#pragma once

// What transactions must do so that one of them can read all nodes as of the same moment.

#include <variant>

#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

// A relation. While it is locked in share mode, no transaction that has used a worker is in the
// middle of its commit. A statement that commits by itself on one worker is not held up.
Oid commit_gate();
void pass_commit_gate();

// The names of the snapshots that the workers have exported, or why there are none.
using CommonSnapshot = std::variant<std::map<NodeId, Text>, Error>;

// For the rest of the current transaction.
void read_workers_under(CommonSnapshot snapshot);
// Empty in an ordinary transaction. Throws if the node was to be read under one, and has none.
std::optional<Text> common_snapshot_on(NodeId node);

}  // namespace cleave::extension
