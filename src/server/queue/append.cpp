#include "server/queue/append.h"

#include <array>

#include "server/bridge/function.h"
#include "server/bridge/scope.h"
#include "server/rows/values.h"

extern "C" {
#include "access/genam.h"
#include "access/rmgr.h"
#include "access/stratnum.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_control.h"
#include "catalog/pg_type.h"
#include "storage/backendid.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace cleave::server {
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

Datum columns_of(const BatchHeader& header) {
  std::vector<Datum> parts;
  for (const QueuedColumn& column : header.columns) {
    parts.insert(parts.end(), {text_datum(std::to_string(column.number)), text_datum(column.name),
                               text_datum(column.type)});
  }
  return PointerGetDatum(
      pg_call(construct_array, parts.data(), std::ssize(parts), TEXTOID, -1, false, TYPALIGN_INT));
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
       columns_of(batch.header), Int32GetDatum(batch.rows), Int32GetDatum(batch.body.size()),
       Int64GetDatum(batch.checksum()), TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()),
       std::nullopt, text_datum(batch.body), batch.drawn_shard});
  pg_call([&] { CatalogTupleInsert(table.get(), row.form(table->rd_att)); });
}

// Nobody else writes this backend's lane.
void count_batch(NodeId node, const QueuedBatch& batch) {
  const OpenRelation totals(own_relation("queue_total"), RowExclusiveLock);
  RowValues row = row_of(
      {batch.header.table, Int32GetDatum(node.value()), Int32GetDatum(MyBackendId), 0, 0, 0, 0});
  const Oid index = own_relation("queue_total_pkey");
  pg_call([&] {
    std::array<ScanKeyData, 3> keys;
    for (int at = 0; at < std::ssize(keys); ++at) {
      ScanKeyInit(&keys[at], at + 1, BTEqualStrategyNumber, at == 0 ? F_OIDEQ : F_INT4EQ,
                  *row.get(at));
    }
    SysScanDesc scan =
        systable_beginscan(totals.get(), index, true, SnapshotSelf, keys.size(), keys.data());
    HeapTuple old = systable_getnext(scan);
    if (old != nullptr) row.deform(old, totals->rd_att);
    for (int at = keys.size(); const std::int64_t more : {std::int64_t{1}, std::int64_t{batch.rows},
                                                          std::ssize(batch.body)}) {
      row.set(at, Int64GetDatum(DatumGetInt64(*row.get(at)) + more));
      ++at;
    }
    if (old != nullptr) {
      CatalogTupleUpdate(totals.get(), &old->t_self, row.form(totals->rd_att));
    } else {
      CatalogTupleInsert(totals.get(), row.form(totals->rd_att));
    }
    systable_endscan(scan);
  });
}

}  // namespace

void append_batch(NodeId node, const QueuedBatch& batch) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  insert_batch(node, batch);
  count_batch(node, batch);
  pg_call(CommandCounterIncrement);
}

}  // namespace cleave::server
