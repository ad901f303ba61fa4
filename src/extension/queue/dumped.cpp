#include "extension/queue/dumped.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/cluster/random/key.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/tuple/codec.h"
#include "extension/queue/deliver.h"
#include "extension/queue/store.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
}

namespace cleave::extension {
namespace {

// Picks the rows that belong in one relation out of batches.
class RowPicker {
 public:
  RowPicker(Relation relation, Tuplestorestate* picked) : relation_(relation), picked_(picked) {
    const std::optional<Shard> shard = find_shard(relation->rd_id);
    is_drawn_ = shard && has_random_key(shard->table);
    pg_call([&] {
      EState* executor = CreateExecutorState();
      context_ = MakePerTupleExprContext(executor);
      context_->ecxt_scantuple =
          MakeSingleTupleTableSlot(CreateTupleDescCopy(relation->rd_att), &TTSOpsVirtual);
      if (!is_drawn_) bound_ = ExecPrepareCheck(RelationGetPartitionQual(relation), executor);
    });
  }

  void pick_from(const QueuedBatch& batch) const {
    if (!batch.is_intact() || (is_drawn_ && !find_shard(batch.drawn_shard)))
      throw rows_left_out(relation_->rd_id);
    if (is_drawn_ && batch.drawn_shard != relation_->rd_id) return;
    const Arena arena;
    const AllocateIn for_batch(arena);
    std::vector<Oid> types = types_of(batch.header);
    const std::vector<int> places = match_columns(batch.header, types);
    const RowCodec codec(types);
    RowValues row(static_cast<int>(types.size()));
    TupleTableSlot* slot = context_->ecxt_scantuple;
    for (ByteReader in(batch.body); !in.done(); ResetExprContext(context_)) {
      const AllocateIn for_row(context_->ecxt_per_tuple_memory);
      codec.read(change::Tuple::read(in), row);
      pg_call([&] {
        ExecStoreAllNullTuple(slot);
        for (int at = 0; at < row.size(); ++at) {
          if (places[at] < 0 || !row.get(at)) continue;
          slot->tts_values[places[at]] = *row.get(at);
          slot->tts_isnull[places[at]] = false;
        }
        if (ExecCheck(bound_, context_)) tuplestore_puttupleslot(picked_, slot);
      });
    }
  }

 private:
  // Where each column is in the relation, or -1. Changes `types` to those of the relation.
  std::vector<int> match_columns(const BatchHeader& header, std::vector<Oid>& types) const {
    const OpenRelation table(header.table, AccessShareLock);
    std::vector<int> places(types.size(), -1);
    for (int number = 1; number <= table->rd_att->natts; ++number) {
      const FormData_pg_attribute* column = TupleDescAttr(table->rd_att, number - 1);
      if (column->attisdropped) continue;
      const auto at =
          std::ranges::find(header.columns, number, &QueuedColumn::number) - header.columns.begin();
      if (at == std::ssize(types) || types[at] != stored_type_for(column->atttypid))
        throw rows_left_out(relation_->rd_id);
      types[at] = column->atttypid;
      places[at] = column_named(NameStr(column->attname), relation_->rd_att);
    }
    return places;
  }

  Relation relation_;
  Tuplestorestate* picked_;
  bool is_drawn_ = false;
  ExprContext* context_ = nullptr;
  ExprState* bound_ = nullptr;
};

// The node, the table and whether it has broken batches, for each lane into the relation.
Rows totals_into(Oid relation) {
  std::vector<Oid> tables = oids_of(pg_call(get_partition_ancestors, relation));
  tables.push_back(relation);
  const Sql query = sql(
      "SELECT node_id, table_name::oid, sum(broken_batches) > 0 FROM cleave_internal.queue_total"
      " WHERE table_name = ANY (ARRAY[{}]::oid[]) GROUP BY 1, 2"
      " HAVING sum(batches) + sum(broken_batches) > 0",
      tables);
  const ActAs superuser = ActAs::superuser();
  pg_call(SPI_connect);
  pg_call(SPI_execute, query.text().c_str(), /*read_only=*/true, 0);
  Rows rows = spi_rows();
  pg_call(SPI_finish);
  return rows;
}

}  // namespace

Oid table_of_dumped_batches() {
  return pg_call(
      [] { return get_relname_relid("dumped_batch", get_namespace_oid("cleave_internal", true)); });
}

Datum return_dumped_batches(const Call& call, const std::vector<Oid>& tables) {
  pg_call(InitMaterializedSRF, call.info(), 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo);
  const Sql query = sql(
      R"(SELECT table_name::text, (SELECT rolname::text FROM pg_roles WHERE oid = inserted_by), format,
                search_path, columns,
                ARRAY(SELECT attname::text FROM generate_series(1, cardinality(columns), 3) part
                      LEFT JOIN pg_attribute ON (attrelid, attnum::text) = (table_name, columns[part]) AND NOT attisdropped
                      ORDER BY part),
                getdatabaseencoding()::text, rows, checksum, queued_at, error, body, drawn_shard::text
         FROM cleave_internal.batch WHERE table_name = ANY (ARRAY[{}]::oid[]) ORDER BY batch_id)",
      tables);
  const ActAs superuser = ActAs::superuser();
  pg_call([&] {
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = CreateDestReceiver(DestTuplestore);
    SetTuplestoreDestReceiverParams(options.dest, result->setResult,
                                    result->econtext->ecxt_per_query_memory, /*detoast=*/false,
                                    nullptr, nullptr);
    SPI_connect();
    SPI_execute_extended(query.text().c_str(), &options);
    SPI_finish();
  });
  return kVoid;
}

std::vector<Lane> lanes_into(Oid relation) {
  std::vector<Lane> lanes;
  for (const Row& row : totals_into(relation)) {
    if (row.get<bool>(2)) throw rows_left_out(relation);
    lanes.push_back({row.get<NodeId>(0), row.get<Oid>(1)});
  }
  return lanes;
}

Datum return_queued_rows(const Call& call, Oid relation) {
  pg_call(InitMaterializedSRF, call.info(), 0);
  const OpenRelation open(relation, AccessShareLock);
  const RowPicker picker(open.get(),
                         reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo)->setResult);
  for (const Lane lane : lanes_into(relation))
    visit_batches_in_snapshot(lane, [&](const QueuedBatch& batch) { picker.pick_from(batch); });
  return kVoid;
}

Error rows_left_out(Oid relation) {
  const std::optional<Shard> shard = find_shard(relation);
  return Error(sqlstate::kWrongState,
               "the dump would lack rows that are in the insert queue of \"{}\"",
               relation_name(shard ? shard->table : relation))
      .with_detail("They cannot be dumped as rows of the table, and this dump has no batches.")
      .with_hint(
          "Dump the whole database, or try again when cleave.flush() succeeds. To leave the rows "
          "out, run pg_dump with PGOPTIONS='-c cleave.exact_dump=off'.");
}

bool would_disable_restore_of_batches(const Node* statement) {
  if (!IsA(statement, AlterTableStmt)) return false;
  const auto* command = castNode(AlterTableStmt, statement);
  if (list_length(command->cmds) != 1) return false;
  const AlterTableType action = linitial_node(AlterTableCmd, command->cmds)->subtype;
  return (action == AT_DisableTrigAll || action == AT_EnableTrigAll) &&
         find_own_relation(command->relation) == table_of_dumped_batches();
}

}  // namespace cleave::extension
