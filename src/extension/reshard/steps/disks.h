#pragma once

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// The bytes left on the fullest of this node's disks that the job adds to.
std::uint64_t free_space_for(const Plan& plan);

}  // namespace cleave::extension
