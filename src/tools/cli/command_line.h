#pragma once

#include <span>

#include "tools/cli/command.h"

namespace cleave::cli {

// Runs the command that the words name, or prints the help or the version that they ask for.
void run_command_line(std::span<const Command> commands, int count, const char* const* words);

}  // namespace cleave::cli
