#pragma once

// Where a statement comes from.

#include "extension/pg/guard.h"

namespace cleave::extension {

bool is_cleaves_own_work();

// On a worker: whether the session is one of the coordinator's.
bool is_from_coordinator();

}  // namespace cleave::extension
