#pragma once

// What a job adds to the database while it runs. Its targets and its publication are members of
// the extension, which keeps them out of dumps.

#include "extension/pg/system_row.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

void join_extension(ObjectAddress object);
void leave_extension(ObjectAddress object);

// Records the tables' definitions and keys, makes the WAL quote those keys, and creates the
// publication through which the split decoder sends the targets' changes, if all are local.
// This and the next three also run on the job's workers.
void prepare_job(JobId job);
// Waits for the writers that may not have noticed what prepare_job() did.
void wait_for_writers(JobId job);

// These two work in batches, to hold few locks, and return whether there is more to do.
bool create_targets(JobId job);
bool discard_scratch(JobId job);

// Makes the targets ordinary tables, and drops the publication.
void release_targets(JobId job, const Plan& plan);

}  // namespace cleave::extension
