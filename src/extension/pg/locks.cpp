#include "extension/pg/locks.h"

#include "extension/pg/subtransaction.h"

extern "C" {
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
}

namespace cleave::extension {
namespace {

// Waiting while holding a lock can close a cycle, so it is kept short whatever the timeout.
constexpr Milliseconds kLongestWaitWhileHolding{150};
constexpr Milliseconds kTimerSlack{20};
constexpr Milliseconds kLongestQueueing{50};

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

// Throws kLockNotAvailable once the patience is used up.
void wait_for(NeededLock lock, Milliseconds patience) {
  const auto put_back = [configured = LockTimeout](int* timeout) { *timeout = configured; };
  const std::unique_ptr<int, decltype(put_back)> timeout(&LockTimeout, put_back);
  *timeout = static_cast<int>(patience.count());
  pg_call(LockRelationOid, lock.relation, lock.mode);
  // The timeout may have struck just as the lock was granted.
  check_for_interrupts();
}

// If `take` fails in one of these ways, lets go of all the locks and returns that relation.
std::optional<Oid> all_or_none(const std::vector<NeededLock>& locks,
                               std::initializer_list<SqlState> refusals,
                               const std::function<void(NeededLock)>& take) {
  std::optional<Oid> contended;
  try {
    in_subtransaction([&] {
      for (const NeededLock lock : locks) {
        contended = lock.relation;
        take(lock);
      }
    });
    return std::nullopt;
  } catch (const Error& error) {
    if (!contended || std::ranges::count(refusals, error.state()) == 0) throw;
    return contended;
  }
}

}  // namespace

std::optional<Oid> lock_or_give_up(const std::vector<NeededLock>& locks, Milliseconds timeout) {
  Deadline deadline = after(timeout);
  bool holding = false;
  const auto take = [&](NeededLock lock) {
    if (!pg_call(ConditionalLockRelationOid, lock.relation, lock.mode)) {
      const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now());
      if (left <= Milliseconds{0} || (holding && someone_looks_for_deadlock_within(left)))
        throw Error(sqlstate::kLockNotAvailable, "there is no time to wait for a lock");
      wait_for(lock, left);
    }
    if (!std::exchange(holding, true)) {
      deadline = std::min(
          deadline, after(std::min(kLongestWaitWhileHolding, Milliseconds{DeadlockTimeout / 2})));
    }
  };
  return all_or_none(locks, {sqlstate::kLockNotAvailable, sqlstate::kDeadlock}, take);
}

void lock_outside_queue(const std::vector<Oid>& relations, LOCKMODE mode) {
  std::vector<NeededLock> locks;
  locks.reserve(relations.size());
  for (const Oid relation : relations) locks.push_back({relation, mode});
  const auto take = [](NeededLock lock) { wait_for(lock, kLongestQueueing); };
  while (const auto contended = all_or_none(locks, {sqlstate::kLockNotAvailable}, take)) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, *contended);
    pg_call(WaitForLockers, tag, mode, /*progress=*/false);
  }
}

}  // namespace cleave::extension
