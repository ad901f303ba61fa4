#pragma once

// The settings that bound a statement's memory, files, processes and waits, or pace its upkeep.
//
// What the session has from SET, its role, its database or its client holds on every worker. What
// it has from the coordinator's configuration holds on those whose own does not say otherwise.

#include "core/base/sql.h"

namespace cleave::extension::remote {

// For a request: those that lack their built-in defaults, and then the conventions.
std::string current_limits();
// On a worker. Also gives up those of earlier requests.
void follow_limits(std::string_view limits);

// The same for a new connection that sends no requests.
Sql statement_for_limits();

}  // namespace cleave::extension::remote
