#include "extension/cluster/transaction/standbys.h"

#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
}

namespace cleave::extension {
namespace {

bool has_standby_names() { return SyncRepStandbyNames != nullptr && *SyncRepStandbyNames != '\0'; }

}  // namespace

bool commit_awaits_standbys() { return SyncRepRequested(); }

bool standbys_have(Lsn position) {
  if (!has_standby_names()) return true;
  return pg_call([&] {
    LWLockAcquire(SyncRepLock, LW_SHARED);
    const bool have =
        has_no_synchronous_standbys() || position <= Lsn{WalSndCtl->lsn[SYNC_REP_WAIT_WRITE]};
    LWLockRelease(SyncRepLock);
    return have;
  });
}

// The server only asks whether it is set, and then moves it to the end of the commit record.
void keep_promise_of_remote_apply() {
  if (synchronous_commit < SYNCHRONOUS_COMMIT_REMOTE_APPLY || !has_standby_names()) return;
  if (XactLastRecEnd == InvalidXLogRecPtr) XactLastRecEnd = GetRedoRecPtr();
}

}  // namespace cleave::extension
