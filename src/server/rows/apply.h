#pragma once

#include <string_view>

#include "server/plan/plan.h"

namespace cleave::server {

// Applies a merged batch, in NetChangeWriter's encoding, to the plan's targets.
void apply_batch(const Plan& plan, std::string_view batch);

}  // namespace cleave::server
