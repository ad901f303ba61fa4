#pragma once

// What a user's session does with a job. Each reports progress in notices while it waits.

#include "base/ids.h"
#include "job/state.h"

namespace cleave::server {

// Returns when the job has ended, or is ready for a manual cutover. Throws a failed job's error.
job::State wait_for_job(JobId job);

// Lets a manual job cut over, and waits for it unless a transaction keeps it from its locks.
job::State cut_over_job(JobId job);

// Returns when the job has cleaned up. It ends as done if it had cut over already.
job::State cancel_job(JobId job);

}  // namespace cleave::server
