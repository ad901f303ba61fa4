#pragma once

#include <string_view>

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// For a job that involves workers. Takes a merged batch of changes to the sources on one node,
// finds each row's target, and has the targets' nodes apply their parts, side by side.
void relay_batch(JobId job, NodeId from, std::string_view batch);

}  // namespace cleave::extension
