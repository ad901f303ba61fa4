#pragma once

#include "extension/reshard/record/request.h"

namespace cleave::extension {

// Reshapes within the caller's transaction, under an exclusive lock that lasts until its end.
// This is for migrations, whose tables a background process could not see. Returns a finished job.
JobId reshape_in_transaction(const Request& request);

}  // namespace cleave::extension
