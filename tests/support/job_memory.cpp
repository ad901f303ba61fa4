#include "support/job_memory.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace cleave::test {
namespace {

constexpr Milliseconds kSamplePeriod{10};

// Zero once the process has ended.
double private_megabytes(int pid) {
  constexpr std::string_view kField = "RssAnon:";
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kField)) return std::stod(line.substr(kField.size())) / 1024;
  }
  return 0;
}

double& peak_of(MemoryPeaks& peaks, std::string_view backend_type) {
  if (backend_type == "cleave job") return peaks.driver;
  return backend_type == "walsender" ? peaks.decoder : peaks.backend;
}

}  // namespace

JobMemory::JobMemory(const pq::Address& address, const std::vector<pq::Address>& workers)
    : peaks_(std::async(std::launch::async, &JobMemory::watch, this, address, workers)) {}

MemoryPeaks JobMemory::stop() {
  stopping_ = true;
  const MemoryPeaks peaks = peaks_.get();
  if (std::min({peaks.driver, peaks.decoder, peaks.backend}) == 0) {
    throw Error(sqlstate::kIoError, "some of the job's processes were not found in /proc");
  }
  return peaks;
}

MemoryPeaks JobMemory::watch(const pq::Address& address,
                             const std::vector<pq::Address>& workers) const {
  std::vector<pq::Connection> nodes;
  nodes.emplace_back(address);
  for (const pq::Address& worker : workers) nodes.emplace_back(worker);
  MemoryPeaks peaks;
  for (; !stopping_; std::this_thread::sleep_for(kSamplePeriod)) {
    for (pq::Connection& node : nodes) {
      for (const Row& process : node.query(sql(
               "SELECT pid, backend_type FROM pg_stat_activity WHERE datname = current_database()"
               " AND ({} OR backend_type = 'cleave job' OR application_name LIKE 'cleave job %')",
               &node != &nodes.front()))) {
        double& peak = peak_of(peaks, process.get<std::string>(1));
        peak = std::max(peak, private_megabytes(process.get<int>(0)));
      }
    }
  }
  return peaks;
}

}  // namespace cleave::test
