#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "core/pq/connection.h"

namespace cleave::test {

// The highest RssAnon sampled in one process, in MB: what it allocated, without shared buffers.
struct MemoryPeaks {
  double driver = 0;
  // The WAL sender that runs the split decoder.
  double decoder = 0;
  // The backends that copy rows, build indexes and apply batches.
  double backend = 0;
};

// Watches the processes of the database's jobs, from construction until stop(). On workers, which
// must be on this machine, every process of the database counts.
class JobMemory {
 public:
  explicit JobMemory(const pq::Address& address, const std::vector<pq::Address>& workers = {});
  JobMemory(const JobMemory&) = delete;
  JobMemory& operator=(const JobMemory&) = delete;
  ~JobMemory() { stopping_ = true; }

  // Throws if one of the three kinds of process was never seen.
  MemoryPeaks stop();

 private:
  MemoryPeaks watch(const pq::Address& address, const std::vector<pq::Address>& workers) const;

  std::atomic<bool> stopping_ = false;
  std::future<MemoryPeaks> peaks_;
};

}  // namespace cleave::test
