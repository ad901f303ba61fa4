#pragma once

#include "extension/pg/process/registry.h"

namespace cleave::extension {

// Drives a job that this process has claimed to its end.
void run_job(JobId job);

// Starts a worker for a job that has none. False when no worker slot is free.
bool start_job_process(JobKey key);

}  // namespace cleave::extension
