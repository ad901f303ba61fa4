#pragma once

#include "tools/sync/config/config.h"

namespace cleave::sync {

struct RunOptions {
  bool drain = false;
  // How long an outage may last. Empty for ever.
  std::optional<Duration> patience;
};

// Runs every source until the waiter throws. A drain returns, or throws if a pipeline has stopped.
void run(const Config& config, const RunOptions& options, pq::Waiter& waiter);

}  // namespace cleave::sync
