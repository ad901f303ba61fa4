#pragma once

#include "extension/pg/function.h"
#include "extension/reshard/record/request.h"

namespace cleave::extension {

// Makes a reference table, or makes one plain again, and returns the job's id. The call's last two
// arguments are `wait` and `cutover`.
Datum run_reference_change(const Call& call, const Request& request);

}  // namespace cleave::extension
