#include "extension/pg/locks/outside_queue.h"

#include "extension/pg/scope.h"
#include "extension/pg/subtransaction.h"

extern "C" {
#include "access/xact.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kLongestQueueing = "50ms";

// Returns the relation that could not be locked in time, and then holds none of the locks.
std::optional<Oid> try_to_lock(const std::vector<Oid>& relations, LOCKMODE lock) {
  std::optional<Oid> contended;
  try {
    in_subtransaction([&] {
      set_locally("lock_timeout", kLongestQueueing);
      for (const Oid relation : relations) {
        contended = relation;
        pg_call(LockRelationOid, relation, lock);
        // The timeout may have struck just as the lock was granted.
        check_for_interrupts();
      }
    });
    return std::nullopt;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kLockNotAvailable) throw;
    return contended;
  }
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
