// The table access method cleave_remote.

#include "extension/capture/hold/order.h"
#include "extension/catalog/lookup.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/version.h"
#include "extension/query/stub/buffered_rows.h"
#include "extension/query/stub/indexes.h"
#include "extension/query/stub/slot.h"
#include "extension/query/stub/table_scan.h"
#include "extension/query/stub/tracking.h"

extern "C" {
#include "access/multixact.h"
#include "catalog/pg_am.h"
#include "catalog/storage.h"
#include "commands/vacuum.h"
#include "optimizer/plancat.h"
#include "pgstat.h"
#include "storage/procarray.h"
#include "storage/smgr.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

using remote::Version;

constexpr double kRowsUntilAnalyzed = 1000;
constexpr double kBytesAroundARow = 28;

Version version_seen_by(Snapshot snapshot) {
  if (IsMVCCSnapshot(snapshot)) return Version::visible;
  return snapshot->snapshot_type == SNAPSHOT_ANY ? Version::any : Version::live;
}

void add_reading(TableAmRoutine& routine) {
  routine.slot_callbacks = [](Relation stub) {
    pg_entry([&] { redirect_indexes(stub); });
    return stub_slot_operations();
  };
  routine.tuple_fetch_row_version = [](Relation stub, ItemPointer place, Snapshot snapshot,
                                       TupleTableSlot* row) {
    return pg_entry([&] {
      if (!RemoteHeap(stub).read(*place, version_seen_by(snapshot), snapshot, row)) return false;
      if (IsMVCCSnapshot(snapshot)) track_row_read(stub, row);
      return true;
    });
  };
  routine.tuple_satisfies_snapshot = [](Relation stub, TupleTableSlot* row, Snapshot snapshot) {
    return pg_entry([&] {
      return RemoteHeap(stub)
          .read(row->tts_tid, version_seen_by(snapshot), snapshot, nullptr)
          .has_value();
    });
  };
  routine.index_fetch_begin = [](Relation stub) {
    auto* fetch = static_cast<IndexFetchTableData*>(palloc(sizeof(IndexFetchTableData)));
    fetch->rel = stub;
    return fetch;
  };
  routine.index_fetch_reset = [](IndexFetchTableData*) {};
  routine.index_fetch_end = [](IndexFetchTableData* fetch) { pfree(fetch); };
  routine.index_fetch_tuple = [](IndexFetchTableData* fetch, ItemPointer place, Snapshot snapshot,
                                 TupleTableSlot* row, bool* call_again, bool* all_dead) {
    *call_again = false;
    if (all_dead != nullptr) *all_dead = false;
    // A dirty snapshot reports whom to wait for. The worker has waited already.
    const bool probed = snapshot->snapshot_type == SNAPSHOT_DIRTY;
    if (probed) snapshot->xmin = snapshot->xmax = snapshot->speculativeToken = 0;
    return pg_entry([&] {
      const Version version = probed ? Version::any : Version::live_in_chain;
      if (!RemoteHeap(fetch->rel).read(*place, version, snapshot, row)) return false;
      if (probed) track_row_read(fetch->rel, row);
      return true;
    });
  };
}

bool speculation_succeeded = false;

// The counts make autovacuum analyze the stub.
void add_writing(TableAmRoutine& routine) {
  routine.tuple_insert = [](Relation stub, TupleTableSlot* row, CommandId command, int,
                            BulkInsertStateData*) {
    pg_entry([&] {
      track_rows_written(stub, {&row, 1});
      if (!buffer_rows(stub, {&row, 1}, command)) RemoteHeap(stub).insert({&row, 1}, command);
    });
    pgstat_count_heap_insert(stub, 1);
  };
  routine.multi_insert = [](Relation stub, TupleTableSlot** rows, int count, CommandId command, int,
                            BulkInsertStateData*) {
    pg_entry([&] {
      const std::span<TupleTableSlot*> all(rows, count);
      track_rows_written(stub, all);
      if (!buffer_rows(stub, all, command)) RemoteHeap(stub).insert(all, command);
    });
    pgstat_count_heap_insert(stub, count);
  };
  routine.tuple_insert_speculative = [](Relation stub, TupleTableSlot* row, CommandId command, int,
                                        BulkInsertStateData*, std::uint32_t) {
    speculation_succeeded = pg_entry([&] {
      track_rows_written(stub, {&row, 1});
      return RemoteHeap(stub).insert_unless_conflict(row, command);
    });
  };
  routine.tuple_complete_speculative = [](Relation stub, TupleTableSlot*, std::uint32_t,
                                          bool succeeded) {
    if (succeeded != speculation_succeeded) elog(ERROR, "nodes disagree on an insert's conflict");
    if (succeeded) pgstat_count_heap_insert(stub, 1);
  };
  routine.tuple_update = [](Relation stub, ItemPointer place, TupleTableSlot* row,
                            CommandId command, Snapshot, Snapshot crosscheck, bool wait,
                            TM_FailureData* failure, LockTupleMode* mode, IndexNeeds* needs) {
    const TM_Result result = pg_entry([&] {
      track_row_replaced(stub, *place);
      track_rows_written(stub, {&row, 1});
      return RemoteHeap(stub).update({*place, command, crosscheck, wait}, row, *failure, *mode);
    });
    *needs = result == TM_Ok ? kAllIndexes : kNoIndexes;
    if (result == TM_Ok) count_update(stub);
    return result;
  };
  routine.tuple_delete = [](Relation stub, ItemPointer place, CommandId command, Snapshot,
                            Snapshot crosscheck, bool wait, TM_FailureData* failure, bool moves) {
    const TM_Result result = pg_entry([&] {
      track_row_replaced(stub, *place);
      return RemoteHeap(stub).erase({*place, command, crosscheck, wait}, moves, *failure);
    });
    if (result == TM_Ok) pgstat_count_heap_delete(stub);
    return result;
  };
  routine.tuple_lock = [](Relation stub, ItemPointer place, Snapshot, TupleTableSlot* row,
                          CommandId command, LockTupleMode mode, LockWaitPolicy policy,
                          std::uint8_t flags, TM_FailureData* failure) {
    const TM_Result result = pg_entry(
        [&] { return RemoteHeap(stub).lock(*place, command, mode, policy, flags, row, *failure); });
    if (result == TM_Ok && failure->traversed) *place = row->tts_tid;
    return result;
  };
}

// A relation that is being created has no node yet.
void truncate(Relation stub) {
  pg_entry([&] {
    const std::optional<NodeId> node = node_of_stub(stub->rd_id);
    if (!node) return;
    track_write(stub);
    NodeSession(*node).execute(sql("TRUNCATE ONLY {}", qualified_name(stub->rd_id)));
    if (const std::optional<Shard> shard = find_shard(stub->rd_id)) {
      order_streams_around_truncate(shard->table, *node);
    }
  });
}

// A rewrite gives any table a relfrozenxid, which holds the database's back until VACUUM moves it.
void vacuum(Relation stub, VacuumParams* /*options*/, BufferAccessStrategy /*buffers*/) {
  set_frozen_ids(stub, GetOldestNonRemovableTransactionId(stub), GetOldestMultiXactId());
  report_vacuum(stub->rd_id, static_cast<PgStat_Counter>(std::max(stub->rd_rel->reltuples, 0.0F)));
}

// The stub's own file stays empty. It ages as an empty heap does.
void add_storage(TableAmRoutine& routine) {
  routine.*kSetNewFiles = [](Relation stub, const FileLocator* file, char persistence,
                             TransactionId* frozen, MultiXactId* oldest_multi) {
    *frozen = RecentXmin;
    *oldest_multi = GetOldestMultiXactId();
    smgrclose(RelationCreateStorage(*file, persistence, true));
    truncate(stub);
  };
  routine.relation_nontransactional_truncate = truncate;
  routine.relation_copy_data = [](Relation stub, const FileLocator* file) {
    smgrclose(RelationCreateStorage(*file, stub->rd_rel->relpersistence, true));
    RelationDropStorage(stub);
  };
  routine.relation_copy_for_cluster = [](Relation old_stub, Relation, Relation, bool, TransactionId,
                                         TransactionId*, MultiXactId*, double* rows, double*,
                                         double*) { *rows = old_stub->rd_rel->reltuples; };
  routine.relation_vacuum = vacuum;
  // It has a TOAST table only to keep that table's options.
  routine.relation_needs_toast_table = GetHeapamTableAmRoutine()->relation_needs_toast_table;
  routine.relation_toast_am = [](Relation) -> Oid { return HEAP_TABLE_AM_OID; };
  routine.relation_size = [](Relation, ForkNumber fork) -> std::uint64_t {
    return fork == MAIN_FORKNUM ? BLCKSZ : 0;
  };
  routine.relation_estimate_size = [](Relation stub, std::int32_t* widths, BlockNumber* pages,
                                      double* rows, double* all_visible) {
    *rows = stub->rd_rel->reltuples > 0 ? stub->rd_rel->reltuples : kRowsUntilAnalyzed;
    *pages = 1 + static_cast<BlockNumber>(
                     *rows * (get_rel_data_width(stub, widths) + kBytesAroundARow) / BLCKSZ);
    *all_visible = 0;
  };
  routine.index_build_range_scan = [](Relation stub, Relation, IndexInfo*, bool, bool, bool,
                                      BlockNumber, BlockNumber, IndexBuildCallback, void*,
                                      TableScanDesc scan) -> double {
    if (scan != nullptr) table_endscan(scan);
    return std::max(stub->rd_rel->reltuples, 0.0F);
  };
  routine.index_validate_scan = [](Relation, Relation, IndexInfo*, Snapshot, ValidateIndexState*) {
  };
}

}  // namespace

CLEAVE_FUNCTION(cleave_stub_handler) {
  static const TableAmRoutine routine = [] {
    TableAmRoutine all{};
    all.type = T_TableAmRoutine;
    add_scan_functions(all);
    add_reading(all);
    add_writing(all);
    add_storage(all);
    return all;
  }();
  return PointerGetDatum(&routine);
}

}  // namespace cleave::extension
