#include "extension/cluster/snapshot/keeper.h"

#include <atomic>

#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"

extern "C" {
#include "access/transam.h"
#include "storage/proc.h"
}

namespace cleave::extension {
namespace {

constexpr std::chrono::seconds kPatience{20};
constexpr std::chrono::seconds kBetweenStarts{2};

struct Keeper {
  std::atomic<PGPROC*> process;
  std::atomic<Deadline> next_start;
};

const Shared<Keeper> keeper{"cleave keeper"};

Error cannot_start(std::string_view cause) {
  return Error(sqlstate::kLimitExceeded, "a worker cannot keep the coordinator's snapshots")
      .with_detail("{}", cause)
      .with_hint("Raise max_worker_processes on that worker, or see its log.");
}

}  // namespace

bool keeper_runs() { return keeper->process != nullptr; }

bool is_keeper(const PGPROC& process) { return keeper->process == &process; }

void start_keeper() {
  for (const Deadline limit = after(kPatience); !keeper_runs();
       latch_waiter().sleep_until(after(Milliseconds{1}))) {
    if (Clock::now() > limit) throw cannot_start("Its background process for that does not start.");
    Deadline due = keeper->next_start;
    if (Clock::now() < due ||
        !keeper->next_start.compare_exchange_strong(due, after(kBetweenStarts))) {
      continue;
    }
    BackgroundWorkerHandle* handle =
        start_process(describe_process("cleave_keep", "cleave keeper"));
    if (handle == nullptr) {
      keeper->next_start = Deadline{};
      throw cannot_start("It has no room for another background process.");
    }
    pfree(handle);
  }
}

TransactionId oldest_kept() {
  const PGPROC* process = keeper->process;
  return process != nullptr ? process->xmin : InvalidTransactionId;
}

void keep_from(TransactionId oldest) {
  PGPROC* process = keeper->process;
  if (process == nullptr || process->xmin == oldest) return;
  // A transaction lowers it while its own id still counts. A reader takes it over before it rises,
  // and the lock keeps a scan for the horizon from missing both.
  const bool rises = TransactionIdIsValid(process->xmin) &&
                     (!TransactionIdIsValid(oldest) || TransactionIdFollows(oldest, process->xmin));
  if (rises) LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
  process->xmin = oldest;
  if (rises) LWLockRelease(ProcArrayLock);
}

void become_keeper() {
  LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
  MyProc->statusFlags |= PROC_AFFECTS_ALL_HORIZONS;
  ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
  LWLockRelease(ProcArrayLock);
  keeper->process = MyProc;
}

void stop_keeping() {
  keep_from(InvalidTransactionId);
  keeper->process = nullptr;
  keeper->next_start = Deadline{};
}

}  // namespace cleave::extension
