#pragma once

#include "core/job/comparison.h"
#include "extension/reshard/record/plan.h"
#include "extension/reshard/rows/block_scan.h"

namespace cleave::extension {

// Tallies the rows in some blocks of a source or a target. A source's rows count for the targets
// that they belong in, so that equal digests also mean that every row is in its place.
job::Digest digest_blocks(const PlannedTable& table, Relation relation, BlockRange blocks,
                          const job::Focus& focus, Encoding encoding);

}  // namespace cleave::extension
