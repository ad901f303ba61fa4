#pragma once

#include "core/base/session.h"
#include "extension/pg/function.h"

namespace cleave::extension {

// The result of a function that returns a table. Fields are in their types' text form.
Datum return_rows(const Call& call, const Rows& rows);

}  // namespace cleave::extension
