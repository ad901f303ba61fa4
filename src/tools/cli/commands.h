#pragma once

#include "tools/cli/command.h"

namespace cleave::cli {

// Each is in the file of its name, and listed in main.cpp.
Command status_command();
Command copy_command();
Command stream_command();
Command sync_command();
Command archive_command();

}  // namespace cleave::cli
