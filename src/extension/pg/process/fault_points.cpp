#include "extension/pg/process/fault_points.h"

#include <atomic>

#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"
#include "extension/pg/transaction.h"

namespace cleave::extension {
namespace {

struct Trap {
  // Zero, or as from code_of().
  std::atomic<std::uint64_t> armed;
  std::atomic<int> caught;
};

const Shared<Trap> trap{"cleave fault point"};

struct Committing {
  job::FaultPoint written;
};

std::uint64_t code_of(job::FaultPoint point) {
  return std::uint64_t{MyDatabaseId} << 8U | static_cast<std::uint8_t>(point);
}

}  // namespace

void arm_fault_point(std::optional<job::FaultPoint> point) {
  trap->caught = 0;
  trap->armed = point ? code_of(*point) : 0;
}

std::optional<ProcessId> process_at_fault_point() {
  const int pid = trap->caught;
  return pid != 0 ? std::optional{ProcessId{pid}} : std::nullopt;
}

void reach(job::FaultPoint point) {
  std::uint64_t code = code_of(point);
  if (trap->armed != code || !trap->armed.compare_exchange_strong(code, 0)) return;
  report(LOG, fmt::format("cleave waits at the fault point {}",
                          job::kFaultPointNames.at(static_cast<std::size_t>(point))));
  // During a commit the server puts a termination off, so it must end the wait.
  for (trap->caught = MyProcPid; trap->caught == MyProcPid && ProcDiePending == 0;) {
    latch_waiter().wait({}, after(Milliseconds{5}));
  }
  check_for_interrupts();
}

void reach_before_commit(job::FaultPoint written) {
  reach(written);
  Transaction::part<Committing>().written = written;
}

void reach(CommitStage stage) {
  if (const auto* commit = Transaction::find<Committing>()) {
    reach(
        static_cast<job::FaultPoint>(static_cast<int>(commit->written) + static_cast<int>(stage)));
  }
}

}  // namespace cleave::extension
