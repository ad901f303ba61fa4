#include "server/migration/backfill.h"

#include "server/bridge/scope.h"
#include "server/bridge/version.h"
#include "server/catalog/lookup.h"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::server {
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
    for (const auto& [column, expression] : fillers) {
      new_row->tts_values[column - 1] = ExecEvalExprSwitchContext(
          expression, GetPerTupleExprContext(state), &new_row->tts_isnull[column - 1]);
    }
    ExecStoreVirtualTuple(new_row);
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

std::optional<std::string> evaluate_once(Expr* expression) {
  EState* state = pg_call(CreateExecutorState);
  bool is_null = false;
  const Datum value = pg_call([&] {
    return ExecEvalExprSwitchContext(ExecPrepareExpr(expression, state),
                                     GetPerTupleExprContext(state), &is_null);
  });
  std::optional<std::string> text;
  if (!is_null) {
    const ActAs same_role(GetUserId());
    set_locally("DateStyle", "ISO");
    set_locally("IntervalStyle", "postgres");
    set_locally("extra_float_digits", "3");
    set_locally("lc_monetary", "C");
    text = pg_call([&] {
      Oid output = InvalidOid;
      bool is_long = false;
      getTypeOutputInfo(exprType(reinterpret_cast<Node*>(expression)), &output, &is_long);
      return OidOutputFunctionCall(output, value);
    });
  }
  pg_call(FreeExecutorState, state);
  return text;
}

void backfill(Oid table, const std::map<std::string, Expr*>& columns) {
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
    pg_call(fill_rows, stub.get(), fillers, state);
    pg_call(FreeExecutorState, state);
  }
  pg_call(CommandCounterIncrement);
}

}  // namespace cleave::server
