#pragma once

#include "driver/host.h"

namespace cleave::driver {

// Takes a job from the state in its record to its end, through faults that pass.
void drive(Host& host, JobId job);

}  // namespace cleave::driver
