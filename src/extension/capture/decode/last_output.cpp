#include "extension/capture/decode/last_output.h"

#include <atomic>

extern "C" {
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace cleave::extension {
namespace {

struct LastOutput {
  std::atomic<pid_t> sender;
  std::atomic<XLogRecPtr> position;
};

// One for each of the server's WAL senders. Not a SharedArea, which would need preloading.
LastOutput& last_output_of(const WalSnd* sender) {
  static LastOutput* const all = pg_call([] {
    const std::size_t size = sizeof(LastOutput) * max_wal_senders;
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    void* memory = ShmemInitStruct("cleave last output", size, &found);
    if (!found) memset(memory, 0, size);
    LWLockRelease(AddinShmemInitLock);
    return static_cast<LastOutput*>(memory);
  });
  return all[sender - WalSndCtl->walsnds];
}

LastOutput* own_output = nullptr;
LogicalOutputPluginWriterWrite servers_write = nullptr;

void note_and_write(LogicalDecodingContext* context, XLogRecPtr position, TransactionId xid,
                    bool last) {
  if (position > own_output->position.load(std::memory_order_relaxed)) {
    own_output->position.store(position, std::memory_order_release);
  }
  servers_write(context, position, xid, last);
}

}  // namespace

void track_output(LogicalDecodingContext* context) {
  if (MyWalSnd == nullptr || context->write == nullptr) return;
  // The connection may have read another slot before.
  SpinLockAcquire(&MyWalSnd->mutex);
  MyWalSnd->sentPtr = InvalidXLogRecPtr;
  SpinLockRelease(&MyWalSnd->mutex);
  own_output = &last_output_of(MyWalSnd);
  own_output->position = InvalidXLogRecPtr;
  own_output->sender = MyProcPid;
  servers_write = std::exchange(context->write, note_and_write);
}

Lsn delivered_up_to(ProcessId sender, Lsn confirmed) {
  for (WalSnd& each : std::span(WalSndCtl->walsnds, max_wal_senders)) {
    SpinLockAcquire(&each.mutex);
    const bool streams = each.pid == sender.value() && each.state != WALSNDSTATE_STARTUP;
    const Lsn read{each.sentPtr};
    SpinLockRelease(&each.mutex);
    if (!streams) continue;
    // Read second, so that it covers all output up to `read`.
    const LastOutput& output = last_output_of(&each);
    if (Lsn{output.position} <= confirmed && output.sender == sender.value()) {
      return std::max(confirmed, read);
    }
  }
  return confirmed;
}

}  // namespace cleave::extension
