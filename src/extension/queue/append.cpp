#include "extension/queue/append.h"

#include <array>

#include "extension/pg/function.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/values.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/rmgr.h"
#include "access/stratnum.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_control.h"
#include "catalog/pg_type.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace cleave::extension {
namespace {

Oid own_relation(const char* name) {
  return pg_call(
      [&] { return get_relname_relid(name, get_namespace_oid("cleave_internal", false)); });
}

RowValues row_of(std::initializer_list<std::optional<Datum>> values) {
  RowValues row(static_cast<int>(values.size()));
  for (int at = 0; const std::optional<Datum>& value : values) row.set(at++, value);
  return row;
}

// A sequence would become the session's lastval(). Positions in the WAL rise too, and the byte that
// is logged here makes each one differ, also after a crash.
std::int64_t next_batch_id() {
  return pg_call([] {
    char filler = 0;
    XLogBeginInsert();
    XLogRegisterData(&filler, sizeof filler);
    return static_cast<std::int64_t>(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
  });
}

void insert_batch(NodeId node, const QueuedBatch& batch) {
  const OpenRelation table(own_relation("batch"), RowExclusiveLock);
  const std::int64_t id = next_batch_id();
  RowValues row = row_of(
      {Int32GetDatum(node.value()), Int64GetDatum(id), Int32GetDatum(QueuedBatch::kFormat),
       batch.header.table, batch.header.role, text_datum(batch.header.search_path),
       stored_columns_of(batch.header), Int32GetDatum(batch.rows), Int32GetDatum(batch.body.size()),
       Int64GetDatum(batch.checksum()), TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()),
       std::nullopt, text_datum(batch.body), batch.drawn_shard});
  pg_call([&] { CatalogTupleInsert(table.get(), row.form(table->rd_att)); });
}

// The columns of queue_total that make its key.
constexpr int kKeyColumns = 3;

// Replaces `row` by the current one with its key, if that is stored at `place`.
bool read_at(Relation totals, ItemPointerData place, RowValues& row) {
  RowValues found(totals->rd_att->natts);
  const bool is_there = pg_call([&] {
    if (!ItemPointerIsValid(&place) ||
        ItemPointerGetBlockNumber(&place) >= RelationGetNumberOfBlocks(totals))
      return false;
    HeapTupleData stored{};
    stored.t_self = place;
    Buffer buffer = InvalidBuffer;
    if (!heap_fetch(totals, SnapshotSelf, &stored, &buffer, /*keep_buf=*/false)) return false;
    found.deform(&stored, totals->rd_att);
    ReleaseBuffer(buffer);
    return true;
  });
  if (!is_there) return false;
  for (int at = 0; at < kKeyColumns; ++at) {
    if (DatumGetUInt32(*found.get(at)) != DatumGetUInt32(*row.get(at))) return false;
  }
  row = std::move(found);
  return true;
}

// The same by the index. Gives the place, which is not valid if there is no such row.
ItemPointerData read_by_key(Relation totals, RowValues& row) {
  const Oid index = own_relation("queue_total_pkey");
  ItemPointerData place{};
  pg_call([&] {
    std::array<ScanKeyData, kKeyColumns> keys;
    for (int at = 0; at < kKeyColumns; ++at) {
      ScanKeyInit(&keys[at], at + 1, BTEqualStrategyNumber, at == 0 ? F_OIDEQ : F_INT4EQ,
                  *row.get(at));
    }
    SysScanDesc scan =
        systable_beginscan(totals, index, true, SnapshotSelf, kKeyColumns, keys.data());
    if (HeapTuple stored = systable_getnext(scan)) {
      row.deform(stored, totals->rd_att);
      place = stored->t_self;
    }
    systable_endscan(scan);
  });
  return place;
}

// Nobody else writes this backend's lane.
void count_batch(NodeId node, const QueuedBatch& batch) {
  // The index leads through every old version, and a long transaction keeps one for each batch.
  static std::map<std::pair<Oid, NodeId>, ItemPointerData> last_written;
  ItemPointerData& place = last_written[{batch.header.table, node}];
  const OpenRelation totals(own_relation("queue_total"), RowExclusiveLock);
  RowValues row = row_of({batch.header.table, Int32GetDatum(node.value()),
                          Int32GetDatum(number_of(MyProc)), 0, 0, 0, 0});
  if (!read_at(totals.get(), place, row)) place = read_by_key(totals.get(), row);
  for (int at = kKeyColumns; const std::int64_t more :
                             {std::int64_t{1}, std::int64_t{batch.rows}, std::ssize(batch.body)}) {
    row.set(at, Int64GetDatum(DatumGetInt64(*row.get(at)) + more));
    ++at;
  }
  pg_call([&] {
    HeapTuple updated = row.form(totals->rd_att);
    if (ItemPointerIsValid(&place)) {
      CatalogTupleUpdate(totals.get(), &place, updated);
    } else {
      CatalogTupleInsert(totals.get(), updated);
    }
    place = updated->t_self;
  });
}

}  // namespace

Datum stored_columns_of(const BatchHeader& header) {
  std::vector<Datum> parts;
  for (const QueuedColumn& column : header.columns) {
    parts.insert(parts.end(), {text_datum(std::to_string(column.number)), text_datum(column.name),
                               text_datum(column.type)});
  }
  return PointerGetDatum(
      pg_call(construct_array, parts.data(), std::ssize(parts), TEXTOID, -1, false, TYPALIGN_INT));
}

void append_batch(NodeId node, const QueuedBatch& batch) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  insert_batch(node, batch);
  count_batch(node, batch);
  pg_call(CommandCounterIncrement);
}

}  // namespace cleave::extension
