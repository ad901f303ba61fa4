#pragma once

#include "base/session.h"
#include "server/bridge/function.h"

namespace cleave::server {

// The result of a function that returns a table. Fields are in their types' text form.
Datum return_rows(const Call& call, const Rows& rows);

}  // namespace cleave::server
