#include "extension/query/stub/indexes.h"

#include "extension/query/stub/remote_heap.h"

extern "C" {
#include "access/amapi.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

// The worker made the entry when it wrote the row. Returns whether the key is surely unique.
bool insert_entry(Relation index, Datum* /*values*/, bool* /*nulls*/, ItemPointer place,
                  Relation stub, IndexUniqueCheck check, bool /*unchanged*/, IndexInfo* /*info*/) {
  return pg_entry([&] {
    if (check == UNIQUE_CHECK_EXISTING) RemoteHeap(stub).recheck(index, *place);
    return check != UNIQUE_CHECK_PARTIAL || !RemoteHeap::take_doubt(index, *place);
  });
}

// The scan's opaque pointer is null until the search is made, and then this.
struct Found {
  List* places;
};

void restart_scan(IndexScanDesc scan, ScanKey keys, int /*count*/, ScanKey /*order*/,
                  int /*orders*/) {
  if (keys != nullptr) std::copy_n(keys, scan->numberOfKeys, scan->keyData);
  scan->opaque = nullptr;
}

List* with_place(List* places, ItemPointerData place) {
  return lappend(places, new (palloc(sizeof place)) ItemPointerData(place));
}

bool finds_one_row_at_most(IndexScanDesc scan) {
  const FormData_pg_index* index = scan->indexRelation->rd_index;
  return index->indisunique && scan->numberOfKeys == index->indnkeyatts &&
         (index->indnullsnotdistinct ||
          std::ranges::none_of(std::span(scan->keyData, scan->numberOfKeys),
                               [](const ScanKeyData& part) { return part.sk_flags & SK_ISNULL; }));
}

List* probe(IndexScanDesc scan) {
  RowValues key(scan->numberOfKeys);
  for (const ScanKeyData& part : std::span(scan->keyData, scan->numberOfKeys)) {
    key.set(part.sk_attno - 1,
            (part.sk_flags & SK_ISNULL) != 0 ? std::nullopt : std::optional{part.sk_argument});
  }
  const std::optional<ItemPointerData> place =
      RemoteHeap(scan->heapRelation).probe(scan->indexRelation, key);
  return place ? pg_call(with_place, NIL, *place) : NIL;
}

bool has_key(TupleTableSlot* row, IndexScanDesc scan) {
  for (ScanKeyData& part : std::span(scan->keyData, scan->numberOfKeys)) {
    bool is_null = false;
    const Datum value = slot_getattr(
        row, scan->indexRelation->rd_index->indkey.values[part.sk_attno - 1], &is_null);
    if (is_null != ((part.sk_flags & SK_ISNULL) != 0)) return false;
    if (!is_null && !DatumGetBool(FunctionCall2Coll(&part.sk_func, part.sk_collation, value,
                                                    part.sk_argument))) {
      return false;
    }
  }
  return true;
}

// A subscription to a table without a key takes any index, and compares the rows that it gives.
List* search_all_rows(IndexScanDesc scan) {
  List* places = NIL;
  TupleTableSlot* row = MakeSingleTupleTableSlot(scan->heapRelation->rd_att, &TTSOpsVirtual);
  TableScanDesc rows = table_beginscan(scan->heapRelation, scan->xs_snapshot, 0, nullptr);
  while (table_scan_getnextslot(rows, ForwardScanDirection, row)) {
    if (has_key(row, scan)) places = with_place(places, row->tts_tid);
  }
  table_endscan(rows);
  ExecDropSingleTupleTableSlot(row);
  return places;
}

// Queries have a scan of their own. This serves the search for a live row by its key, as made by
// ON CONFLICT and by a subscription, and finds nothing for the planner's look at the extremes.
bool next_entry(IndexScanDesc scan, ScanDirection /*direction*/) {
  if (scan->xs_snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE) return false;
  if (scan->opaque == nullptr) {
    List* places = pg_entry([&] {
      if (scan->xs_snapshot->snapshot_type != SNAPSHOT_DIRTY) {
        throw Error(sqlstate::kNotSupported, "cannot scan the index of a shard on another node");
      }
      return finds_one_row_at_most(scan) ? probe(scan) : pg_call(search_all_rows, scan);
    });
    scan->opaque = new (palloc(sizeof(Found))) Found{places};
  }
  List*& places = static_cast<Found*>(scan->opaque)->places;
  if (places == NIL) return false;
  scan->xs_heaptid = *static_cast<ItemPointer>(llast(places));
  scan->xs_recheck = false;
  pfree(llast(places));
  places = list_delete_last(places);
  return true;
}

void redirect(Relation index) {
  // A deferred check opens the index next, and must not rebuild it while it waits for this lock.
  if (!index->rd_index->indimmediate) LockRelationOid(index->rd_id, RowExclusiveLock);
  IndexAmRoutine& routine = *index->rd_indam;
  routine.aminsert = insert_entry;
  routine.ambeginscan = RelationGetIndexScan;
  routine.amrescan = restart_scan;
  routine.amendscan = [](IndexScanDesc scan) {
    if (scan->opaque == nullptr) return;
    list_free_deep(static_cast<Found*>(scan->opaque)->places);
    pfree(scan->opaque);
  };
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

}  // namespace cleave::extension
