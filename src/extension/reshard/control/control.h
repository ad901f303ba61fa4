#pragma once

// What a user's session does with a job. Each reports progress in notices while it waits.

#include "core/base/session.h"
#include "core/job/state.h"

namespace cleave::extension {

// Returns when the job has ended, or is ready for a manual cutover. Throws a failed job's error.
job::State wait_for_job(JobId job);

// Lets a manual job cut over, and waits for it unless a transaction keeps it from its locks.
job::State cut_over_job(JobId job);

// Returns when the job has cleaned up, or cannot for now because a node is down. It ends as done if
// it had cut over already.
job::State cancel_job(JobId job);

// Returns when nothing works for the job any more, unless it is too late for that.
job::State pause_job(JobId job);
// Also gives the job the settings that this session has set.
job::State resume_job(JobId job);

// The rows of cleave.verify(). For a job that is past its cutover, those of its last verification.
Rows verify_job(JobId job);

}  // namespace cleave::extension
