#pragma once

#include "support/process.h"

namespace cleave::test {

struct Cost {
  double seconds;
  double megabytes;
};

// The time and the peak memory of a program. Throws if it fails.
Cost cost_of_running(const Command& command, const std::filesystem::path& output);

}  // namespace cleave::test
