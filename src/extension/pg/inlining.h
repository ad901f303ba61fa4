#pragma once

// The server inlines the SQL functions of indexes and domains under the search path of the moment,
// and keeps the result for the session. Where one session works for many roles, the first could so
// have a function of its own run by the next.

#include <functional>

#include "extension/pg/guard.h"

namespace cleave::extension {

// A change forgets what has been inlined so far. Built-in functions are always inlined.
void allow_inlining(bool allowed);
bool has_stopped_inlining();

// For work that is done as other roles in a user's session.
void without_inlining(const std::function<void()>& work);

// A step of the hook that asks whose calls someone wants to see.
bool is_kept_from_inlining(Oid function);

}  // namespace cleave::extension
