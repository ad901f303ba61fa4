#pragma once

// Some clients confirm only the positions of what they were sent. Their slot stands still while
// nothing more comes, although they have everything. To tell that, senders note their last output.

#include "core/base/ids.h"
#include "core/base/lsn.h"
#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

// Call as the decoder starts.
void track_output(LogicalDecodingContext* context);

// How far the WAL sender's client has all that there is for it.
Lsn delivered_up_to(ProcessId sender, Lsn confirmed);

}  // namespace cleave::extension
