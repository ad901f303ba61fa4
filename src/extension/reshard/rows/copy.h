#pragma once

#include "extension/reshard/record/plan.h"
#include "extension/reshard/rows/block_scan.h"

namespace cleave::extension {

// Copies the rows that the snapshot sees in some blocks of a source to the table's targets, which
// have no indexes yet. On one server rows go from heap to heap as they are stored; between
// workers they pass through here. Returns their number.
std::int64_t copy_blocks(const PlannedTable& table, Relation source, BlockRange blocks,
                         Snapshot snapshot);

}  // namespace cleave::extension
