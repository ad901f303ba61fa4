#pragma once

#include "support/process.h"

namespace cleave::test {

// Follows the publication "feed", with the slot cleave_stream_feed.
inline Command stream_of(const std::string& conninfo, const Command& options = {}) {
  Command command{"cleave", "stream", "--source", conninfo, "--publication", "feed"};
  command.insert(command.end(), options.begin(), options.end());
  return command;
}

}  // namespace cleave::test
