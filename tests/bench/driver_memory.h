#pragma once

#include <thread>

#include "base/session.h"

namespace cleave::test {

struct MemoryPeaks {
  // The highest RssAnon sampled: what the process itself allocated.
  double private_mb = 0;
  // VmHWM, which misses no spike but includes libraries and the shared buffers that were touched.
  double resident_mb = 0;
};

// Watches the background worker of the running job, from when it appears until stop().
class DriverMemory {
 public:
  explicit DriverMemory(Session& session);

  MemoryPeaks stop();

 private:
  void watch(const std::stop_token& stop);

  int pid_;
  MemoryPeaks peaks_;
  std::jthread thread_;
};

}  // namespace cleave::test
