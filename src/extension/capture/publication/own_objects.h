#pragma once

// The tables and publications that cleave makes for itself.

#include "extension/pg/guard.h"

namespace cleave::extension {

// For a relation that is no shard: whether it is in cleave's catalog, is still being filled by a
// job, or has been replaced by one and is about to be dropped.
bool is_own_relation(Oid relation);

// The new shards, if this is a job's publication. The split decoder sends changes under their
// names, and a subscriber applies a change only to a table that the publication lists.
std::vector<Oid> job_targets_of(std::string_view publication);

}  // namespace cleave::extension
