#pragma once

// Snapshots of all nodes that agree on every transaction. Without them, a row that moves between
// nodes could be read twice or not at all, and a foreign key could lack its target.

#include <string>

namespace cleave::extension {

// For a REPEATABLE READ transaction that has read nothing yet. Its own snapshot moves on to the
// same moment. Commits wait meanwhile, for a fraction of a second at a time. Throws if a node is
// away, or does not come to rest.
void take_cluster_snapshot();

// For a transaction that has imported this snapshot of the coordinator. Returns false if its
// exporter has no snapshots of the workers.
bool import_cluster_snapshot(const std::string& name);

// Call when the transaction ends.
void release_cluster_snapshot();

}  // namespace cleave::extension
