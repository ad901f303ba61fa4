#pragma once

#include "driver/catch_up.h"

namespace cleave::driver {

// Compares sources and targets, if a user waits for that, and records the verdict.
void verify_if_asked(Run& run, CatchUp& catch_up);

// If a setting demands it, or differences are known: verifies, and throws unless all is equal.
void require_clean_verdict(Run& run, CatchUp& catch_up);

}  // namespace cleave::driver
