#include "extension/cluster/transaction/standbys.h"

#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
}

namespace cleave::extension {

bool commit_awaits_standbys() { return SyncRepRequested(); }

bool standbys_have(Lsn position) {
  if (SyncRepStandbyNames == nullptr || *SyncRepStandbyNames == '\0') return true;
  return pg_call([&] {
    LWLockAcquire(SyncRepLock, LW_SHARED);
    const bool have =
        has_no_synchronous_standbys() || position <= Lsn{WalSndCtl->lsn[SYNC_REP_WAIT_WRITE]};
    LWLockRelease(SyncRepLock);
    return have;
  });
}

}  // namespace cleave::extension
