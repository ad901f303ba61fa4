#pragma once

#include "driver/run.h"

namespace cleave::driver {

// Looks at the job's nodes. Throws before the job fills a disk, and when its slot is lost.
void watch_nodes(Run& run);

// Throws unless the node still has the job's slot, with its WAL.
void require_slot(Run& run, NodeId node);

}  // namespace cleave::driver
