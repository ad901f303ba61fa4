#include "extension/ddl/carry/computed.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kComputedBatchBytes = 1 << 20;

ExprState* prepare_for(Relation stub, Relation model, Node* expression, EState* state) {
  expression = without_virtual_columns(expression, model);
  bool has_whole_row = false;
  Node* mapped = map_variable_attnos(expression, 1, 0, numbers_by_name(stub->rd_att, model->rd_att),
                                     InvalidOid, &has_whole_row);
  return ExecPrepareExpr(reinterpret_cast<Expr*>(mapped), state);
}

// As in "(0,1)=00ff ".
void append_entry(const ItemPointerData& place, std::string_view value, std::string& batch) {
  batch += fmt::format("({},{})=", ItemPointerGetBlockNumber(&place), place.ip_posid);
  const std::size_t start = batch.size();
  batch.resize(start + 2 * value.size(), ' ');
  hex_encode(value.data(), value.size(), &batch[start]);
  batch += ' ';
}

void send_entries(Oid stub, AttrNumber column, std::string_view batch) {
  const InternalWrites internal;
  NodeSession::rows_of(
      NodeSession(node_of_stub(stub).value())
          .start(sql("INSERT INTO cleave_internal.computed SELECT {}::regclass, {},"
                     " split_part(entry, '=', 1)::tid, decode(split_part(entry, '=', 2), 'hex')"
                     " FROM string_to_table(encode($1, 'escape'), ' ') entry WHERE entry <> ''",
                     regclass_text(stub), column),
                 batch));
}

// Only the transaction that has stored a value ever sees it.
Datum find_computed(FunctionCallInfo call, Relation table) {
  std::array<ScanKeyData, 3> keys{};
  ScanKeyInit(keys.data(), 1, BTEqualStrategyNumber, F_OIDEQ, call->args[0].value);
  ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT4EQ, call->args[1].value);
  ScanKeyInit(&keys[2], 3, BTEqualStrategyNumber, F_TIDEQ, call->args[2].value);
  SysScanDesc rows = systable_beginscan(table, linitial_oid(RelationGetIndexList(table)), true,
                                        SnapshotSelf, keys.size(), keys.data());
  HeapTuple row = systable_getnext(rows);
  bool is_null = false;
  const Datum value =
      row == nullptr
          ? 0
          : PointerGetDatum(PG_DETOAST_DATUM_COPY(heap_getattr(row, 4, table->rd_att, &is_null)));
  systable_endscan(rows);
  return value;
}

}  // namespace

void send_computed_values(Oid stub, Oid model, AttrNumber column, Node* expression) {
  const OpenRelation shard(stub, AccessExclusiveLock);
  const RowCodec codec(std::vector{pg_call(getBaseType, pg_call(exprType, expression))});
  EState* state = pg_call(CreateExecutorState);
  ExprState* prepared =
      pg_call(prepare_for, shard.get(), OpenRelation(model, NoLock).get(), expression, state);
  ExprContext* context = pg_call(MakePerTupleExprContext, state);
  TupleTableSlot* row = context->ecxt_scantuple = pg_call(table_slot_create, shard.get(), nullptr);
  Snapshot snapshot = pg_call([] { return RegisterSnapshot(GetLatestSnapshot()); });
  TableScanDesc scan = pg_call(table_beginscan, shard.get(), snapshot, 0, nullptr);
  RowValues value(1);
  std::string bytes;
  std::string batch;
  while (pg_call(table_scan_getnextslot, scan, ForwardScanDirection, row)) {
    check_for_interrupts();
    ResetExprContext(context);
    bytes.clear();
    {
      const AllocateIn per_row(context->ecxt_per_tuple_memory);
      bool is_null = false;
      const Datum result = pg_call(ExecEvalExpr, prepared, context, &is_null);
      value.set(0, is_null ? std::nullopt : std::optional{result});
      codec.write(value, bytes);
    }
    append_entry(row->tts_tid, bytes, batch);
    if (batch.size() < kComputedBatchBytes) continue;
    send_entries(stub, column, batch);
    batch.clear();
  }
  if (!batch.empty()) send_entries(stub, column, batch);
  pg_call([&] {
    table_endscan(scan);
    UnregisterSnapshot(snapshot);
    ExecDropSingleTupleTableSlot(row);
    FreeExecutorState(state);
  });
}

Sql computed_value(AttrNumber column, Oid type) {
  return sql("cleave_internal.computed_value(tableoid, {}, ctid, NULL::{})", column,
             Sql::verbatim(pg_call(format_type_extended, pg_call(getBaseType, type), -1,
                                   FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY)));
}

void discard_computed_values(NodeId node, Oid table) {
  const InternalWrites internal;
  NodeSession(node).execute(
      sql("DELETE FROM cleave_internal.computed"
          " WHERE shard IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = {}::regclass)",
          regclass_text(table)));
}

CLEAVE_FUNCTION(cleave_computed_value) {
  for (const int key : {0, 1, 2}) call.datum(key);
  FmgrInfo* function = call.info()->flinfo;
  if (function->fn_extra == nullptr) {
    const AllocateIn for_all_calls(function->fn_mcxt);
    function->fn_extra = make_owned_by<RowCodec>(
        function->fn_mcxt, std::vector{pg_call(get_fn_expr_argtype, function, 3)});
  }
  const OpenRelation table(pg_call([] {
                             return get_relname_relid("computed",
                                                      get_namespace_oid("cleave_internal", false));
                           }),
                           AccessShareLock);
  const Datum bytes = pg_call(find_computed, call.info(), table.get());
  if (bytes == 0) {
    throw Error(sqlstate::kWrongState, "the coordinator has computed no value for this row");
  }
  RowValues value(1);
  static_cast<const RowCodec*>(function->fn_extra)
      ->read(change::Tuple{Call::bytes_of(bytes)}, value);
  const std::optional<Datum> result = value.get(0);
  return result ? *result : call.return_null();
}

}  // namespace cleave::extension
