#include "bench/cost.h"

#include <fstream>
#include <thread>

#include "core/base/clock.h"
#include "core/base/error.h"

namespace cleave::test {
namespace {

double peak_megabytes(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes / 1024;
}

}  // namespace

Cost cost_of_running(const Command& command, const std::filesystem::path& output) {
  const Deadline began = Clock::now();
  Process process(command, output, "/dev/null");
  Cost cost{};
  for (; process.running(); std::this_thread::sleep_for(Milliseconds{5})) {
    // The last reading counts: until it has started, the child has all the memory of this process.
    if (const double peak = peak_megabytes(process.pid()); peak > 0) cost.megabytes = peak;
  }
  cost.seconds = std::chrono::duration<double>(Clock::now() - began).count();
  if (process.wait() != 0) throw Error(sqlstate::kInternal, "{} failed", command.front());
  return cost;
}

}  // namespace cleave::test
