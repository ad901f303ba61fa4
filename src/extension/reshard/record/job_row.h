#pragma once

#include "extension/reshard/record/request.h"

namespace cleave::extension {

// Records a queued job.
JobId insert_job(const Request& request);

// Throws unless the current role submitted the job or owns its table.
void require_job_rights(JobId job);

}  // namespace cleave::extension
