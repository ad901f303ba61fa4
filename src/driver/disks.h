#pragma once

#include "driver/run.h"

namespace cleave::driver {

// Holds a little space on each of the job's nodes, for the time when a disk is full. Throws if one
// has none. A worker's is free again when the attempt ends, or the server crashes.
void set_space_aside(Run& run);
// Frees the coordinator's.
void release_space(Session& home);

// After a failure for lack of space, and the clean-up: has the nodes remove the WAL that the job
// wrote or kept, which they would otherwise do at their next checkpoints.
void free_kept_wal(Run& run);

}  // namespace cleave::driver
