// The operations that find, lock or check a shard's row.

#include <array>

#include "extension/cluster/node/stored_row.h"
#include "extension/cluster/serve/shard_access.h"
#include "extension/pg/tuple/index_keys.h"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {

using remote::get;
using remote::get_place;
using remote::put;

void ShardAccess::lock() {
  ItemPointerData place = read_stored_place();
  const auto mode = get<LockTupleMode>(in_);
  const auto policy = get<LockWaitPolicy>(in_);
  const auto flags = get<std::uint8_t>(in_);
  TM_FailureData failure{};
  const TM_Result result = pg_call(table_tuple_lock, shard_.get(), &place, GetActiveSnapshot(),
                                   slot_, exchange_.writes_as(), mode, policy, flags, &failure);
  write_outcome(result, failure);
  write_row(!TTS_EMPTY(slot_));
}

void ShardAccess::read() {
  ItemPointerData place = get_place(in_);
  const auto version = get<remote::Version>(in_);
  const bool mvcc =
      version == remote::Version::visible || version == remote::Version::latest_visible;
  Snapshot snapshot = mvcc                              ? exchange_.snapshot()
                      : version == remote::Version::any ? SnapshotAny
                                                        : SnapshotSelf;
  write_row(pg_call([&] {
    if (!ItemPointerIsValid(&place) ||
        ItemPointerGetBlockNumber(&place) >= RelationGetNumberOfBlocks(shard_.get())) {
      return false;
    }
    if (version == remote::Version::latest_visible) {
      TableScanDesc scan = table_beginscan_tid(shard_.get(), snapshot);
      table_tuple_get_latest_tid(scan, &place);
      table_endscan(scan);
    }
    if (version == remote::Version::live_in_chain &&
        !table_index_fetch_tuple_check(shard_.get(), &place, snapshot, nullptr)) {
      return false;
    }
    return table_tuple_fetch_row_version(shard_.get(), &place, snapshot, slot_);
  }));
}

void ShardAccess::probe() {
  const OpenRelation index(read_index(), RowExclusiveLock);
  std::vector<ScanKeyData> keys = read_keys(index.get());
  // The coordinator will come back to lock the row, so its version must not be pruned meanwhile.
  exchange_.header.snapshot = remote::Handle::last_probe;
  release_snapshot(remote::Handle::last_probe);
  exchange_.snapshot();
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  write_row(pg_call([&] {
    while (true) {
      IndexScanDesc scan = begin_index_scan(shard_.get(), index.get(), &dirty, std::ssize(keys));
      index_rescan(scan, keys.data(), std::ssize(keys), nullptr, 0);
      const bool found = index_getnext_slot(scan, ForwardScanDirection, slot_);
      index_endscan(scan);
      const TransactionId writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
      if (!found || !TransactionIdIsValid(writer)) return found;
      if (dirty.speculativeToken != 0) {
        SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
      } else {
        XactLockTableWait(writer, shard_.get(), &slot_->tts_tid, XLTW_InsertIndexUnique);
      }
    }
  }));
}

void ShardAccess::recheck() {
  const OpenRelation index(read_index(), RowExclusiveLock);
  ItemPointerData entry = get_place(in_);
  pg_call([&] {
    ItemPointerData live = entry;
    if (!table_index_fetch_tuple_check(shard_.get(), &live, SnapshotSelf, nullptr)) return;
    table_tuple_fetch_row_version(shard_.get(), &live, SnapshotSelf, slot_);
    std::array<Datum, INDEX_MAX_KEYS> values;
    std::array<bool, INDEX_MAX_KEYS> nulls;
    IndexInfo* info = BuildIndexInfo(index.get());
    GetPerTupleExprContext(state_)->ecxt_scantuple = slot_;
    FormIndexDatum(info, slot_, state_, values.data(), nulls.data());
    index_insert(index.get(), values.data(), nulls.data(), &entry, shard_.get(),
                 UNIQUE_CHECK_EXISTING, false, info);
  });
}

std::vector<ScanKeyData> ShardAccess::read_keys(Relation index) {
  std::vector<ScanKeyData> keys = equality_keys(index);
  RowValues values(std::ssize(keys));
  RowCodec(key_types(index)).read(change::Tuple::read(in_), values);
  for (int at = 0; at < values.size(); ++at) {
    keys[at].sk_argument = values.get(at).value_or(0);
    if (!values.get(at)) keys[at].sk_flags |= SK_ISNULL | SK_SEARCHNULL;
  }
  return keys;
}

void ShardAccess::write_row(bool found) {
  put(out_, found);
  if (!found) return;
  bool is_null = false;
  const TransactionId creator = DatumGetTransactionId(
      pg_call(slot_getsysattr, slot_, MinTransactionIdAttributeNumber, &is_null));
  remote::RowStamp{slot_->tts_tid, creator, TransactionIdIsCurrentTransactionId(creator)}.write(
      out_);
  pg_call(slot_getallattrs, slot_);
  values_.copy_from(slot_->tts_values, slot_->tts_isnull);
  codec_.write(values_, out_);
}

}  // namespace cleave::extension
