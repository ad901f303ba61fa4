#pragma once

#include "tools/status/coordinator.h"
#include "tools/status/status.h"

namespace cleave::status {

// Fills in the tables, with the sizes that can be had within a few seconds, and which nodes answer.
void measure(Coordinator& coordinator, Status& status);

}  // namespace cleave::status
