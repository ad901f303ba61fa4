#pragma once

#include "core/base/ids.h"
#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

// Turns a starting split decoder into the one for a job that involves workers. It sends each change
// under its source, in RowCodec's form, and the coordinator finds the target: only there does every
// type hash as the table's partitions expect.
void become_relay(LogicalDecodingContext* context, OutputPluginOptions* options, JobId job);

}  // namespace cleave::extension
