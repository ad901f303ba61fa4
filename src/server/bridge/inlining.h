#pragma once

// The server inlines the SQL functions of indexes and domains under the search path of the moment,
// and keeps the result for the session. Where one session works for many roles, the first could so
// have a function of its own run by the next.

namespace cleave::server {

// For the rest of the process. Built-in functions are still inlined.
void stop_inlining();
bool has_stopped_inlining();

}  // namespace cleave::server
