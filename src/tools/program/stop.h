#pragma once

#include <exception>

#include "core/pq/waiter.h"

namespace cleave::program {

// The user asked the program to end. It is no Error, so nothing retries after it.
struct Stopped : std::exception {};

// From the first call on, each SIGTERM or SIGINT makes one wait of this waiter throw Stopped, and
// a closed pipe is an error instead of a signal.
pq::Waiter& stoppable_waiter();

}  // namespace cleave::program
