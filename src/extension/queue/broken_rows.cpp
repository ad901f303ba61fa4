#include "extension/queue/broken_rows.h"

#include "extension/catalog/relations.h"
#include "extension/pg/names.h"
#include "extension/pg/subtransaction.h"
#include "extension/pg/tuple/codec.h"
#include "extension/queue/deliver.h"
#include "extension/queue/store.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/partition.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"
}

namespace cleave::extension {
namespace {

Error out_of_step() {
  return Error(sqlstate::kDatatypeMismatch, "the batch does not have the table's columns");
}

// Null for a column that is gone.
const FormData_pg_attribute* column_in(Relation table, const QueuedColumn& column) {
  if (column.number < 1 || column.number > table->rd_att->natts) return nullptr;
  const FormData_pg_attribute* now = TupleDescAttr(table->rd_att, column.number - 1);
  return now->attisdropped ? nullptr : now;
}

// The statement's ALTER COLUMN TYPE clauses that apply to the table, by column.
std::map<AttrNumber, const ColumnDef*> retyped_by(const Node* statement, Oid table) {
  if (!IsA(statement, AlterTableStmt)) return {};
  const auto* command = castNode(AlterTableStmt, statement);
  const Oid altered = find_relation(command->relation);
  if (altered != table &&
      !pg_call([&] { return list_member_oid(get_partition_ancestors(table), altered); }))
    return {};
  std::map<AttrNumber, const ColumnDef*> retyped;
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype == AT_AlterColumnType)
      retyped[pg_call(get_attnum, table, action->name)] = castNode(ColumnDef, action->def);
  }
  return retyped;
}

// The column's new value, from a row of the table. Null if there is no such cast. Runs under
// pg_call.
Node* new_value_of(Relation table, const FormData_pg_attribute* column, const ColumnDef* change) {
  ParseState* parser = make_parsestate(nullptr);
  addNSItemToQuery(
      parser, addRangeTableEntryForRelation(parser, table, AccessShareLock, nullptr, false, true),
      false, true, true);
  Node* value = change->raw_default != nullptr
                    ? transformExpr(parser, static_cast<Node*>(copyObjectImpl(change->raw_default)),
                                    EXPR_KIND_ALTER_COL_TRANSFORM)
                    : reinterpret_cast<Node*>(makeVar(1, column->attnum, column->atttypid,
                                                      column->atttypmod, column->attcollation, 0));
  Oid type = InvalidOid;
  std::int32_t modifier = -1;
  typenameTypeIdAndMod(parser, change->typeName, &type, &modifier);
  value = coerce_to_target_type(parser, value, exprType(value), type, modifier, COERCION_ASSIGNMENT,
                                COERCE_IMPLICIT_CAST, -1);
  assign_expr_collations(parser, value);
  return value;
}

// A column that was added later has no value in the batch.
void require_only_own_columns(Node* value, Relation table, const BatchHeader& header) {
  Bitmapset* read = nullptr;
  pg_call(pull_varattnos, value, 1, &read);
  for (const QueuedColumn& column : header.columns) {
    const FormData_pg_attribute* now = column_in(table, column);
    if (now == nullptr ||
        (now->attgenerated != 0 && now->attgenerated != ATTRIBUTE_GENERATED_STORED))
      continue;
    read = pg_call(bms_del_member, read, column.number - FirstLowInvalidHeapAttributeNumber);
  }
  if (!bms_is_empty(read)) throw out_of_step();
}

void mark_outdated(Lane lane, BatchId id) {
  QueuedBatch batch = read_batch(lane, id);
  batch.format = QueuedBatch::kOutdated;
  rewrite_batch(lane, batch);
}

}  // namespace

BrokenRows::BrokenRows(const std::vector<Lane>& lanes, const Node* statement) {
  for (const Lane lane : lanes) {
    for (const BatchId id : lock_broken_batches(lane)) kept_.push_back({lane, id});
  }
  if (kept_.empty()) return;
  rows_ = pg_call(tuplestore_begin_heap, false, false, work_mem);
  MemoryContext lasting = CurrentMemoryContext;
  for (Kept& kept : kept_) {
    try {
      in_subtransaction([&] {
        const AllocateIn for_statement(lasting);
        keep(kept, statement);
      });
    } catch (const Error& error) {
      if (!blames_the_batch(error)) throw;
      // A batch that cannot even be fetched is beyond any retry.
      if (kept.columns != nullptr) mark_outdated(kept.lane, kept.id);
    }
  }
}

void BrokenRows::keep(Kept& kept, const Node* statement) {
  const Arena for_batch;
  const QueuedBatch batch = read_batch(kept.lane, kept.id);
  if (!batch.is_intact()) return;
  const std::vector<QueuedColumn>& columns = batch.header.columns;
  kept.columns = pg_call(CreateTemplateTupleDesc, std::ssize(columns));
  const AllocateIn in_batch(for_batch);
  const OpenRelation table(kept.lane.table, NoLock);
  const std::map<AttrNumber, const ColumnDef*> retyped = retyped_by(statement, kept.lane.table);
  EState* executor = pg_call(CreateExecutorState);
  std::vector<Oid> types = types_of(batch.header);
  std::map<int, ExprState*> conversions;
  for (int at = 0; at < std::ssize(columns); ++at) {
    const FormData_pg_attribute* now = column_in(table.get(), columns[at]);
    if (now != nullptr && types[at] != stored_type_for(now->atttypid)) throw out_of_step();
    if (now != nullptr) types[at] = now->atttypid;
    Oid type = types[at];
    if (now != nullptr && retyped.contains(now->attnum)) {
      Node* value = pg_call(new_value_of, table.get(), now, retyped.at(now->attnum));
      if (value == nullptr) throw out_of_step();
      require_only_own_columns(value, table.get(), batch.header);
      type = pg_call(exprType, value);
      conversions[at] = pg_call(ExecPrepareExpr, reinterpret_cast<Expr*>(value), executor);
    }
    pg_call(TupleDescInitEntry, kept.columns, at + 1, nullptr, type, -1, 0);
  }

  ExprContext* context = pg_call(MakePerTupleExprContext, executor);
  TupleTableSlot* as_in_table = context->ecxt_scantuple = pg_call(
      [&] { return MakeSingleTupleTableSlot(CreateTupleDescCopy(table->rd_att), &TTSOpsVirtual); });
  const RowCodec codec(types);
  RowValues row(kept.columns->natts);
  const Arena for_row;
  for (ByteReader in(batch.body); !in.done(); for_row.reset()) {
    const AllocateIn in_row(for_row);
    codec.read(change::Tuple::read(in), row);
    pg_call([&] {
      ExecStoreAllNullTuple(as_in_table);
      for (int at = 0; at < row.size(); ++at) {
        if (column_in(table.get(), columns[at]) == nullptr || !row.get(at)) continue;
        as_in_table->tts_values[columns[at].number - 1] = *row.get(at);
        as_in_table->tts_isnull[columns[at].number - 1] = false;
      }
      for (const auto& [at, conversion] : conversions) {
        bool is_null = false;
        const Datum value = ExecEvalExpr(conversion, context, &is_null);
        row.set(at, is_null ? std::nullopt : std::optional{value});
      }
      tuplestore_puttuple(rows_, row.form(kept.columns));
    });
    ++kept.rows;
  }
  pg_call(FreeExecutorState, executor);
  kept.is_whole = true;
}

void BrokenRows::put_back() {
  for (const Kept& kept : kept_) {
    if (kept.is_whole && relation_exists(kept.lane.table)) {
      put_back(kept);
    } else {
      pg_call(tuplestore_skiptuples, rows_, kept.rows, /*forward=*/true);
    }
  }
  if (rows_ != nullptr) pg_call(tuplestore_end, rows_);
}

void BrokenRows::put_back(const Kept& kept) {
  const Arena for_batch;
  const AllocateIn in_batch(for_batch);
  const QueuedBatch before = read_batch(kept.lane, kept.id);
  QueuedBatch batch = before;
  batch.header.columns.clear();
  batch.body.clear();
  const OpenRelation table(kept.lane.table, NoLock);
  std::vector<Oid> types(kept.columns->natts, InvalidOid);
  for (int at = 0; at < kept.columns->natts; ++at) {
    const FormData_pg_attribute* now = column_in(table.get(), before.header.columns[at]);
    if (now == nullptr) continue;
    // A typed table's column changes with an attribute of its type.
    if (now->atttypid != TupleDescAttr(kept.columns, at)->atttypid) {
      pg_call(tuplestore_skiptuples, rows_, kept.rows, /*forward=*/true);
      return mark_outdated(kept.lane, kept.id);
    }
    types[at] = now->atttypid;
    batch.header.columns.push_back(describe_column(now->attnum, *now));
  }

  TupleTableSlot* stored = pg_call(MakeSingleTupleTableSlot, kept.columns, &TTSOpsMinimalTuple);
  const RowCodec codec(types);
  RowValues row(kept.columns->natts);
  const Arena for_row;
  for (int done = 0; done < kept.rows; ++done, for_row.reset()) {
    const AllocateIn in_row(for_row);
    pg_call([&] {
      tuplestore_gettupleslot(rows_, /*forward=*/true, /*copy=*/false, stored);
      slot_getallattrs(stored);
    });
    row.copy_from(stored->tts_values, stored->tts_isnull);
    codec.write(row, batch.body);
    pg_call(ExecClearTuple, stored);
  }
  if (batch.header != before.header || batch.body != before.body) rewrite_batch(kept.lane, batch);
}

}  // namespace cleave::extension
