#include "bench/driver_memory.h"

#include <algorithm>
#include <string>

#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

constexpr Milliseconds kSamplePeriod{10};

// Zero once the process has ended.
double megabytes(const std::string& status, std::string_view field) {
  const std::size_t at = status.find(field);
  return at == std::string::npos ? 0 : std::stod(status.substr(at + field.size())) / 1024;
}

int wait_for_worker(Session& session) {
  Rows workers;
  wait_until("the job has a worker", [&] {
    workers =
        session.query(sql("SELECT pid FROM pg_stat_activity "
                          "WHERE backend_type = 'cleave job' AND datname = current_database()"));
    return !workers.empty();
  });
  return workers.front().get<int>(0);
}

}  // namespace

DriverMemory::DriverMemory(Session& session)
    : pid_(wait_for_worker(session)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

MemoryPeaks DriverMemory::stop() {
  thread_ = {};
  if (peaks_.resident_mb == 0) throw Error(sqlstate::kIoError, "cannot read /proc/{}/status", pid_);
  return peaks_;
}

void DriverMemory::watch(const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kSamplePeriod)) {
    const std::string status = read_file(fmt::format("/proc/{}/status", pid_));
    peaks_.private_mb = std::max(peaks_.private_mb, megabytes(status, "RssAnon:"));
    peaks_.resident_mb = std::max(peaks_.resident_mb, megabytes(status, "VmHWM:"));
  }
}

}  // namespace cleave::test
