#include "extension/reshard/rows/kept_snapshot.h"

#include <sstream>

#include "extension/pg/guard.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/transam.h"
#include "replication/slot.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// If this fails, the backend's error recovery lets go of the slot.
void set_slot_xmin(const std::string& slot, TransactionId xmin) {
  pg_call([&] {
    acquire_slot(slot.c_str());
    SpinLockAcquire(&MyReplicationSlot->mutex);
    MyReplicationSlot->data.xmin = MyReplicationSlot->effective_xmin = xmin;
    SpinLockRelease(&MyReplicationSlot->mutex);
    ReplicationSlotMarkDirty();
    ReplicationSlotSave();
    ReplicationSlotsComputeRequiredXmin(/*already_locked=*/false);
    ReplicationSlotRelease();
  });
}

// Takes over from the slot, so the rows stay even if that is lost from here on.
bool keep_rows_since(const std::string& slot, TransactionId xmin) {
  return pg_call([&] {
    acquire_slot(slot.c_str());
    LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
    const bool kept = MyReplicationSlot->data.xmin == xmin && !is_invalidated(MyReplicationSlot);
    if (kept && TransactionIdPrecedes(xmin, MyProc->xmin)) MyProc->xmin = TransactionXmin = xmin;
    LWLockRelease(ProcArrayLock);
    ReplicationSlotRelease();
    return kept;
  });
}

}  // namespace

void require_lasting_snapshots() {
  const char* threshold =
      pg_call(GetConfigOption, "old_snapshot_threshold", /*missing_ok=*/true, false);
  if (threshold == nullptr || std::string_view{threshold} == "-1") return;
  throw Error(sqlstate::kWrongState,
              "old_snapshot_threshold lets VACUUM remove rows that a job has yet to copy")
      .with_hint("Set old_snapshot_threshold = -1 on every node, and restart them.");
}

// A slot's snapshot lists subtransactions among the others, so pg_subtrans plays no part.
std::string keep_snapshot(const std::string& slot) {
  Snapshot snapshot = pg_call(GetTransactionSnapshot);
  set_slot_xmin(slot, snapshot->xmin);
  std::string text = fmt::format("{} {}", snapshot->xmin, snapshot->xmax);
  for (std::uint32_t at = 0; at < snapshot->xcnt; ++at)
    text += fmt::format(" {}", snapshot->xip[at]);
  return text;
}

std::string export_kept_snapshot(const std::string& slot, const std::string& snapshot) {
  require_lasting_snapshots();
  SnapshotData data{};
  data.snapshot_type = SNAPSHOT_MVCC;
  std::istringstream numbers(snapshot);
  numbers >> data.xmin >> data.xmax;
  std::vector<TransactionId> running;
  for (TransactionId id = 0; numbers >> id;) running.push_back(id);
  data.xip = running.data();
  data.xcnt = running.size();
  if (!TransactionIdIsNormal(data.xmin) || !keep_rows_since(slot, data.xmin)) {
    throw Error(sqlstate::kStartOver, "slot \"{}\" no longer keeps the job's snapshot", slot);
  }
  return pg_call(ExportSnapshot, &data);
}

void release_kept_snapshot(const std::string& slot) { set_slot_xmin(slot, InvalidTransactionId); }

}  // namespace cleave::extension
