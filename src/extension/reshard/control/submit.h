#pragma once

#include "extension/reshard/record/request.h"

namespace cleave::extension {

// Hands a request to a new process, and returns once that has recorded the job or refused it.
// A function cannot commit, so it is the process that plans and records. The caller's transaction
// writes nothing and keeps no lock, and so never stands in the job's way.
JobId submit(const Request& request);

}  // namespace cleave::extension
