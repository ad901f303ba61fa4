#pragma once

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

std::vector<Oid> indexes_of(Oid table);

// Gives a filled target those of the table's indexes that it lacks, and the sources' statistics.
void build_indexes(const PlannedTable& table, const Target& target);
// For a table with no key, in a job that involves workers.
void build_lookup_index(const PlannedTable& table, const Target& target);

}  // namespace cleave::extension
