#include "extension/pg/process/fault_points.h"

#include <atomic>

#include "extension/pg/process/background.h"

extern "C" {
#include "storage/ipc.h"
#include "storage/shmem.h"
}

namespace cleave::extension {
namespace {

struct Trap {
  // Zero, or as from code_of().
  std::atomic<std::uint64_t> armed;
  std::atomic<int> caught;
};

Trap* trap = nullptr;
shmem_request_hook_type next_request_hook = nullptr;
shmem_startup_hook_type next_startup_hook = nullptr;
std::optional<job::FaultPoint> committing;

std::uint64_t code_of(job::FaultPoint point) {
  return std::uint64_t{MyDatabaseId} << 8U | static_cast<std::uint8_t>(point);
}

void request_memory() {
  if (next_request_hook != nullptr) next_request_hook();
  RequestAddinShmemSpace(sizeof(Trap));
}

void lay_out_memory() {
  if (next_startup_hook != nullptr) next_startup_hook();
  bool exists = false;
  trap = static_cast<Trap*>(ShmemInitStruct("cleave fault point", sizeof(Trap), &exists));
  if (!exists) new (trap) Trap{};
}

}  // namespace

void reserve_fault_points() {
  next_request_hook = std::exchange(shmem_request_hook, request_memory);
  next_startup_hook = std::exchange(shmem_startup_hook, lay_out_memory);
}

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
  committing = written;
}

void reach(CommitStage stage) {
  if (stage == CommitStage::over) committing.reset();
  if (committing)
    reach(static_cast<job::FaultPoint>(static_cast<int>(*committing) + static_cast<int>(stage)));
}

}  // namespace cleave::extension
