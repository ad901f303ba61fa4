#pragma once

#include "core/job/record.h"
#include "driver/host.h"

namespace cleave::extension {

void define_settings();

int default_shard_count();
bool slots_are_required();
// Those of the job settings that this session, or its role, has set for itself.
job::PinnedSettings session_settings();
driver::Settings job_settings(const job::PinnedSettings& pinned);

}  // namespace cleave::extension
