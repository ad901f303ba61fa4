#include "tools/archive/lease.h"

#include <unistd.h>

#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/base/error.h"
#include "tools/program/report.h"

namespace cleave::archive {
namespace {

constexpr std::string_view kReleased = "released\n";
constexpr int kRenewalsPerTerm = 10;
// A process that was just killed may still be in a write.
constexpr std::chrono::seconds kHandover{2};

// The same for processes that see each other in /proc. Empty where that is not known.
std::string process_space() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code failed;
  const std::string space = std::filesystem::read_symlink("/proc/self/ns/pid", failed);
  return boot.empty() || failed ? "" : fmt::format("{}/{}/{}", boot, space, geteuid());
}

// Tells a process from a later one with its id. Empty once it has ended.
std::string birth_of(pid_t process) {
  constexpr int kFieldsFromStateToStart = 19;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string field;
  if (!(fields >> field) || field == "Z") return "";
  for (int count = 0; count < kFieldsFromStateToStart; ++count) fields >> field;
  return field;
}

std::string renewal(std::uint64_t count) {
  return fmt::format("process {} {} {} {}\n", getpid(), birth_of(getpid()), process_space(), count);
}

// Empty unless the holder is of this machine.
std::optional<bool> has_ended(const std::string& lease) {
  std::string word;
  pid_t process = 0;
  std::string birth;
  std::string space;
  std::istringstream(lease) >> word >> process >> birth >> space;
  if (space.empty() || space != process_space()) return std::nullopt;
  // This process opens the archive anew after an outage, in which it could not release it.
  return process == getpid() || birth_of(process) != birth;
}

}  // namespace

bool Lease::is_over(const Bucket& bucket, const std::string& key, Duration term) {
  const Deadline began = Clock::now();
  const std::optional<std::string> first = bucket.get(key);
  bool told = false;
  for (std::optional<std::string> seen = first; seen && seen != kReleased; seen = bucket.get(key)) {
    const Duration waited = Clock::now() - began;
    if (const std::optional<bool> ended = has_ended(*seen)) {
      if (*ended || waited >= kHandover) return *ended;
    } else if (seen != first || waited >= term) {
      return seen == first;
    } else if (!std::exchange(told, true)) {
      program::report_progress(
          fmt::format("waiting up to {} seconds to see whether the last run has ended",
                      std::chrono::ceil<std::chrono::seconds>(term).count()));
    }
    std::this_thread::sleep_for(std::min<Duration>(term / 20, waited / 2 + Milliseconds{10}));
  }
  return true;
}

Lease::Lease(const Bucket& bucket, std::string key, Duration term)
    : bucket_(bucket), key_(std::move(key)) {
  bucket_.put(key_, renewal(0));
  renewing_ = std::jthread([this, term](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    for (std::uint64_t count = 1;; ++count) {
      pause.wait_for(lock, stop, term / kRenewalsPerTerm, [] { return false; });
      if (stop.stop_requested()) return;
      try {
        bucket_.put(key_, renewal(count));
      } catch (const Error&) {
        // The next commit meets the same failure, and reports it.
      }
    }
  });
}

Lease::~Lease() {
  renewing_ = {};
  try {
    bucket_.put(key_, kReleased);
  } catch (const Error&) {
    // It runs out instead.
  }
}

}  // namespace cleave::archive
