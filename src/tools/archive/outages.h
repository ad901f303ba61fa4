#pragma once

#include "tools/archive/archive.h"

namespace cleave::archive {

// Calls `run` again whenever it ends because the store is away, for as long as the patience lasts.
// In between nothing is held of the source, and each run goes on from the last commit.
void through_outages(Output output, std::optional<Duration> patience, pq::Waiter& waiter,
                     const std::function<void(const Output&, pq::Waiter&)>& run);

}  // namespace cleave::archive
