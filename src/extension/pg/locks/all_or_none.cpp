#include "extension/pg/locks/all_or_none.h"

#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
}

namespace cleave::extension {
namespace {

// Waiting while holding a lock can close a cycle, so it is kept short whatever the timeout.
constexpr Milliseconds kLongestWaitWhileHolding{150};
constexpr Milliseconds kTimerSlack{20};

// A waiter looks for a deadlock once, deadlock_timeout after it began, and dies if it finds one.
bool someone_looks_for_deadlock_within(Milliseconds span) {
  const TimestampTz now = GetCurrentTimestamp();
  for (std::uint32_t at = 0; at < ProcGlobal->allProcCount; ++at) {
    const auto since =
        static_cast<TimestampTz>(pg_atomic_read_u64(&ProcGlobal->allProcs[at].waitStart));
    const auto left = Milliseconds{DeadlockTimeout} - std::chrono::microseconds{now - since};
    if (since != 0 && left > -kTimerSlack && left < span + kTimerSlack) return true;
  }
  return false;
}

bool wait_for(NeededLock lock, Milliseconds patience) {
  const int configured = std::exchange(LockTimeout, static_cast<int>(patience.count()));
  bool granted = true;
  try {
    pg_call(LockRelationOid, lock.relation, lock.mode);
  } catch (const ServerError& error) {
    granted = false;
    if (error.state() != sqlstate::kLockNotAvailable && error.state() != sqlstate::kDeadlock) {
      LockTimeout = configured;
      throw;
    }
  }
  LockTimeout = configured;
  return granted;
}

std::optional<Oid> take_all(const std::vector<NeededLock>& locks, Milliseconds timeout) {
  Deadline deadline = after(timeout);
  bool holding = false;
  for (const NeededLock& lock : locks) {
    if (!pg_call(ConditionalLockRelationOid, lock.relation, lock.mode)) {
      const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now());
      if (left <= Milliseconds{0} || (holding && someone_looks_for_deadlock_within(left)) ||
          !wait_for(lock, left)) {
        return lock.relation;
      }
    }
    if (!std::exchange(holding, true)) {
      deadline = std::min(
          deadline, after(std::min(kLongestWaitWhileHolding, Milliseconds{DeadlockTimeout / 2})));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Oid> lock_politely(const std::vector<NeededLock>& locks, Milliseconds timeout) {
  const AllocateIn restored(CurrentMemoryContext);
  ResourceOwner owner = CurrentResourceOwner;
  pg_call(BeginInternalSubTransaction, nullptr);
  const std::optional<Oid> contended = take_all(locks, timeout);
  pg_call(contended ? RollbackAndReleaseCurrentSubTransaction : ReleaseCurrentSubTransaction);
  CurrentResourceOwner = owner;
  return contended;
}

}  // namespace cleave::extension
