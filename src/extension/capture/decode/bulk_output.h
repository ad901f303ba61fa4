#pragma once

#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

// A WAL sender makes a system call for each message. This has it collect many first. Whatever is
// left goes out when it is done with the WAL record. Call as the decoder starts.
void send_in_bulk(LogicalDecodingContext* context);

}  // namespace cleave::extension
