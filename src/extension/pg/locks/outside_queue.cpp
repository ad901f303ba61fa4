#include "extension/pg/locks/outside_queue.h"

#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/resowner.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kLongestQueueing = "50ms";

// Returns the relation that could not be locked in time, and then holds none of the locks.
std::optional<Oid> try_to_lock(const std::vector<Oid>& relations, LOCKMODE lock) {
  const AllocateIn same_context(CurrentMemoryContext);
  ResourceOwner owner = CurrentResourceOwner;
  std::optional<Oid> contended;
  pg_call(BeginInternalSubTransaction, nullptr);
  try {
    set_locally("lock_timeout", kLongestQueueing);
    for (const Oid relation : relations) {
      contended = relation;
      pg_call(LockRelationOid, relation, lock);
      // The timeout may have struck just as the lock was granted.
      check_for_interrupts();
    }
    contended.reset();
    pg_call(ReleaseCurrentSubTransaction);
  } catch (const Error& error) {
    pg_call(RollbackAndReleaseCurrentSubTransaction);
    CurrentResourceOwner = owner;
    if (error.state() != sqlstate::kLockNotAvailable) throw;
  }
  CurrentResourceOwner = owner;
  return contended;
}

}  // namespace

void lock_politely(const std::vector<Oid>& relations, LOCKMODE lock) {
  while (const std::optional<Oid> contended = try_to_lock(relations, lock)) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, *contended);
    pg_call(WaitForLockers, tag, lock, /*progress=*/false);
  }
}

}  // namespace cleave::extension
