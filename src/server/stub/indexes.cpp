#include "server/stub/indexes.h"

#include "server/stub/remote_heap.h"

extern "C" {
#include "access/amapi.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "storage/lmgr.h"
}

namespace cleave::server {
namespace {

// The worker made the entry when it wrote the row. Returns whether the key is surely unique.
bool insert_entry(Relation index, Datum* /*values*/, bool* /*nulls*/, ItemPointer place,
                  Relation stub, IndexUniqueCheck check, bool /*unchanged*/, IndexInfo* /*info*/) {
  return pg_entry([&] {
    if (check == UNIQUE_CHECK_EXISTING) RemoteHeap(stub).recheck(index, *place);
    return check != UNIQUE_CHECK_PARTIAL || !RemoteHeap::take_doubt(index, *place);
  });
}

// The scan's opaque pointer says whether it has given its one row.
void restart_scan(IndexScanDesc scan, ScanKey keys, int /*count*/, ScanKey /*order*/,
                  int /*orders*/) {
  if (keys != nullptr) std::copy_n(keys, scan->numberOfKeys, scan->keyData);
  scan->opaque = nullptr;
}

// Queries have a scan of their own. This serves the search for a live row by a unique key, as made
// by ON CONFLICT and by a subscription, and finds nothing for the planner's look at the extremes.
bool next_entry(IndexScanDesc scan, ScanDirection /*direction*/) {
  return pg_entry([&] {
    if (scan->xs_snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE) return false;
    if (scan->xs_snapshot->snapshot_type != SNAPSHOT_DIRTY ||
        scan->numberOfKeys != IndexRelationGetNumberOfKeyAttributes(scan->indexRelation)) {
      throw Error(sqlstate::kNotSupported, "cannot scan the index of a shard on another node");
    }
    if (std::exchange(scan->opaque, scan) != nullptr) return false;
    RowValues key(scan->numberOfKeys);
    for (const ScanKeyData& part : std::span(scan->keyData, scan->numberOfKeys)) {
      key.set(part.sk_attno - 1,
              (part.sk_flags & SK_ISNULL) != 0 ? std::nullopt : std::optional{part.sk_argument});
    }
    const std::optional<ItemPointerData> place =
        RemoteHeap(scan->heapRelation).probe(scan->indexRelation, key);
    if (place) scan->xs_heaptid = *place;
    scan->xs_recheck = false;
    return place.has_value();
  });
}

void redirect(Relation index) {
  // A deferred check opens the index next, and must not rebuild it while it waits for this lock.
  if (!index->rd_index->indimmediate) LockRelationOid(index->rd_id, RowExclusiveLock);
  IndexAmRoutine& routine = *index->rd_indam;
  routine.aminsert = insert_entry;
  routine.ambeginscan = RelationGetIndexScan;
  routine.amrescan = restart_scan;
  routine.amendscan = [](IndexScanDesc) {};
  if (routine.amgettuple != nullptr) routine.amgettuple = next_entry;
}

}  // namespace

void redirect_indexes(Relation stub) {
  pg_call([&] {
    List* indexes = RelationGetIndexList(stub);
    for (int at = 0; at < list_length(indexes); ++at) {
      if (Relation index = RelationIdGetRelation(list_nth_oid(indexes, at))) {
        redirect(index);
        RelationClose(index);
      }
    }
    list_free(indexes);
  });
}

}  // namespace cleave::server
