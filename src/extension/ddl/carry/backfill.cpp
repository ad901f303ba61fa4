#include "extension/ddl/carry/backfill.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/scope.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

using Filler = std::pair<AttrNumber, ExprState*>;

void fill_rows(Relation stub, const std::vector<Filler>& fillers, EState* state) {
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  TupleTableSlot* old_row = table_slot_create(stub, nullptr);
  TupleTableSlot* new_row = table_slot_create(stub, nullptr);
  TableScanDesc scan = table_beginscan(stub, snapshot, 0, nullptr);
  while (table_scan_getnextslot(scan, ForwardScanDirection, old_row)) {
    CHECK_FOR_INTERRUPTS();
    slot_getallattrs(old_row);
    ExecClearTuple(new_row);
    ResetPerTupleExprContext(state);
    std::copy_n(old_row->tts_values, stub->rd_att->natts, new_row->tts_values);
    std::copy_n(old_row->tts_isnull, stub->rd_att->natts, new_row->tts_isnull);
    GetPerTupleExprContext(state)->ecxt_scantuple = ExecStoreVirtualTuple(new_row);
    for (const auto& [column, expression] : fillers) {
      new_row->tts_values[column - 1] = ExecEvalExprSwitchContext(
          expression, GetPerTupleExprContext(state), &new_row->tts_isnull[column - 1]);
    }
    // What the default's functions write is the application's; only this is cleave's own.
    pg_entry([&] {
      const InternalWrites internal;
      IndexNeeds needs_entries = kNoIndexes;
      pg_call(simple_table_tuple_update, stub, &old_row->tts_tid, new_row, snapshot,
              &needs_entries);
    });
  }
  table_endscan(scan);
  ExecDropSingleTupleTableSlot(old_row);
  ExecDropSingleTupleTableSlot(new_row);
  UnregisterSnapshot(snapshot);
}

}  // namespace

Node* evaluate_once(Expr* expression) {
  return pg_call([&] {
    const auto* node = reinterpret_cast<Node*>(expression);
    std::int32_t modifier = exprTypmod(node);
    const Oid type = getBaseTypeAndTypmod(exprType(node), &modifier);
    return reinterpret_cast<Node*>(
        evaluate_expr(expression_planner(expression), type, modifier, get_typcollation(type)));
  });
}

void backfill(Oid table, const std::map<std::string, Expr*>& columns,
              const std::vector<std::string>& generated) {
  for (const Shard& shard : shards_of(table)) {
    if (!node_of_stub(shard.relation)) continue;
    const OpenRelation stub(shard.relation, AccessExclusiveLock);
    EState* state = pg_call(CreateExecutorState);
    std::vector<Filler> fillers;
    fillers.reserve(columns.size());
    for (const auto& [name, expression] : columns) {
      fillers.emplace_back(pg_call(get_attnum, shard.relation, name.c_str()),
                           pg_call(ExecPrepareExpr, expression, state));
    }
    for (const std::string& name : generated) {
      const AttrNumber number = pg_call(get_attnum, shard.relation, name.c_str());
      fillers.emplace_back(number, pg_call([&] {
                             return ExecPrepareExpr(
                                 reinterpret_cast<Expr*>(build_column_default(stub.get(), number)),
                                 state);
                           }));
    }
    pg_call(fill_rows, stub.get(), fillers, state);
    pg_call(FreeExecutorState, state);
  }
  pg_call(CommandCounterIncrement);
}

}  // namespace cleave::extension
