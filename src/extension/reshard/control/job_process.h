#pragma once

#include "extension/pg/process/registry.h"

namespace cleave::extension {

// Drives a job that this process has claimed to its end.
void run_job(JobId job);

// Starts a process for a job that has none. False when max_worker_processes run already.
bool start_job_process(JobKey key);

}  // namespace cleave::extension
