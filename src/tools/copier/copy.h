#pragma once

#include "tools/copier/options.h"

namespace cleave::copier {

// Takes part in the task until its copy is complete, and then follows changes if asked to.
// When the waiter throws program::Stopped, work that is not done is an Error.
void copy(const Options& options, pq::Waiter& waiter);

}  // namespace cleave::copier
