#pragma once

// The steps of a job. Each is safe to run again after a crash at any point in it.

#include "driver/run.h"

namespace cleave::driver {

// Makes empty new shards and a slot on each node with sources, and copies what their snapshots see.
// Goes on after the chunks that an earlier attempt finished.
void copy_rows(Run& run);
void build_indexes(Run& run);
// Applies the changes made since the snapshot, until the new shards can take the sources' place.
void follow_and_cut_over(Run& run);
// Removes the slots and whatever else the job made that is not part of a table now.
void discard_scratch(Run& run);
// Only the slots, which needs no write to the catalog.
void drop_slots(Run& run);
// Returns once no transaction of the job's is left prepared on a worker.
void await_commits(Run& run, pq::Waiter& waiter);

}  // namespace cleave::driver
