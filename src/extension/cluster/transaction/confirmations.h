#pragma once

// A job that runs in its caller's transaction is recorded as done by that transaction, but reads as
// cleaning up until its workers have committed too. Their commit records outlast that by a moment,
// and a transaction cannot write once it has committed, so it says so in shared memory.

#include "core/base/ids.h"

namespace cleave::extension {

// Call after the job's record has ended.
void end_job_with_commit(JobId job);

// Call when all the transaction's workers have committed.
void note_confirmation();

}  // namespace cleave::extension
