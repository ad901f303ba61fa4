#pragma once

#include "extension/pg/function.h"
#include "extension/reshard/record/request.h"

namespace cleave::extension {

// A request by the current role. A job for many tables names none.
Request request_for(JobKind kind, Oid table = InvalidOid);

// Runs the request as a job, and returns its id. The call's last two arguments are `wait` and
// `cutover`. Throws inside a transaction block.
Datum run_reshape(const Call& call, Request request);

}  // namespace cleave::extension
