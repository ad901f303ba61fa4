#include "extension/query/stub/tracking.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/tuple/key_hash.h"
#include "extension/query/stub/remote_heap.h"
#include "extension/query/stub/slot.h"

extern "C" {
#include "access/hash.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// The distribution column, under the number that it has in a stub.
struct StubKey {
  AttrNumber column;
  Oid family;
  Oid hash_function;
  Oid collation;

  // Empty for a job's target, and for a randomly distributed table.
  static std::optional<StubKey> of(Relation stub) {
    const std::optional<Shard> shard = find_shard(stub->rd_id);
    if (!shard) return std::nullopt;
    const OpenRelation table(shard->table, AccessShareLock);
    const PartitionKeyData* key = pg_call(RelationGetPartitionKey, table.get());
    if (key == nullptr || key->partattrs[0] == InvalidAttrNumber) return std::nullopt;
    const char* name = NameStr(TupleDescAttr(table->rd_att, key->partattrs[0] - 1)->attname);
    return StubKey{pg_call(get_attnum, stub->rd_id, name), key->partopfamily[0],
                   key->partsupfunc[0].fn_oid, key->partcollation[0]};
  }

  bool is(Node* expression) const {
    while (IsA(expression, RelabelType)) {
      expression = reinterpret_cast<Node*>(castNode(RelabelType, expression)->arg);
    }
    return IsA(expression, Var) && castNode(Var, expression)->varattno == column;
  }
};

std::optional<RowHash> hash_of_row(const std::optional<StubKey>& key, TupleTableSlot* row) {
  if (!key) return std::nullopt;
  bool is_null = false;
  const Datum value = pg_call(slot_getattr, row, key->column, &is_null);
  return hash_of_key(key->hash_function, key->collation,
                     is_null ? std::nullopt : std::optional{value});
}

// "key = value" or "key = ANY (value)", by any operator.
struct KeyComparison {
  Oid operation;
  Oid collation;
  Node* value;
  bool value_is_left;
};

std::optional<KeyComparison> compares_key(Node* condition, const StubKey& key) {
  if (IsA(condition, ScalarArrayOpExpr)) {
    const auto* any = castNode(ScalarArrayOpExpr, condition);
    const std::vector<Node*> sides = nodes_of<Node>(any->args);
    if (any->useOr && key.is(sides[0])) return {{any->opno, any->inputcollid, sides[1], false}};
  } else if (IsA(condition, OpExpr) && list_length(castNode(OpExpr, condition)->args) == 2) {
    const auto* one = castNode(OpExpr, condition);
    const std::vector<Node*> sides = nodes_of<Node>(one->args);
    if (key.is(sides[0])) return {{one->opno, one->inputcollid, sides[1], false}};
    if (key.is(sides[1])) return {{one->opno, one->inputcollid, sides[0], true}};
  }
  return std::nullopt;
}

bool is_same_for_all_rows(Node* value) {
  return !contain_var_clause(value) && !contain_volatile_functions(value) &&
         !contain_subplans(value);
}

}  // namespace

void track_row_read(Relation stub, TupleTableSlot* row) {
  if (conflicts_are_tracked()) track_read(stub, hash_of_row(StubKey::of(stub), row));
}

void track_rows_written(Relation stub, std::span<TupleTableSlot*> rows) {
  if (!conflicts_are_tracked()) return;
  const std::optional<StubKey> key = StubKey::of(stub);
  for (TupleTableSlot* row : rows) track_write(stub, hash_of_row(key, row));
}

void track_row_replaced(Relation stub, ItemPointerData place) {
  if (!conflicts_are_tracked()) return;
  const std::optional<StubKey> key = StubKey::of(stub);
  TupleTableSlot* row = pg_call(MakeSingleTupleTableSlot, stub->rd_att, stub_slot_operations());
  const bool found = key && RemoteHeap(stub).read(place, remote::Version::any, SnapshotAny, row);
  track_write(stub, found ? hash_of_row(key, row) : std::nullopt);
  pg_call(ExecDropSingleTupleTableSlot, row);
}

std::optional<ScanTracker::Pin> ScanTracker::find_pin() const {
  const std::optional<StubKey> key = StubKey::of(scan_->ss_currentRelation);
  if (!key) return std::nullopt;
  for (Node* condition : nodes_of<Node>(scan_->ps.plan->qual)) {
    const std::optional<KeyComparison> comparison = compares_key(condition, *key);
    if (!comparison || comparison->collation != key->collation ||
        pg_call(get_op_opfamily_strategy, comparison->operation, key->family) !=
            HTEqualStrategyNumber ||
        !pg_call(is_same_for_all_rows, comparison->value)) {
      continue;
    }
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    pg_call(op_input_types, comparison->operation, &left, &right);
    const Oid type = comparison->value_is_left ? left : right;
    const Oid function = pg_call(get_opfamily_proc, key->family, type, type, HASHEXTENDED_PROC);
    if (function == InvalidOid) continue;
    const AllocateIn for_query(scan_->ps.state->es_query_cxt);
    return Pin{pg_call(ExecInitExpr, reinterpret_cast<Expr*>(comparison->value), &scan_->ps),
               IsA(condition, ScalarArrayOpExpr), function, key->collation};
  }
  return std::nullopt;
}

void ScanTracker::track() {
  if (!conflicts_are_tracked()) return;
  Relation stub = scan_->ss_currentRelation;
  if (!has_searched_) pin_ = find_pin();
  has_searched_ = true;
  if (!pin_) return track_read(stub);
  ExprContext* context = scan_->ps.ps_ExprContext;
  const AllocateIn for_row(context->ecxt_per_tuple_memory);
  bool is_null = false;
  const Datum value = pg_call(ExecEvalExpr, pin_->value, context, &is_null);
  if (is_null) return;
  if (!pin_->is_array) {
    return track_read(stub, hash_of_key(pin_->hash_function, pin_->collation, value));
  }
  for (const RowHash key : hashes_of_keys(pin_->hash_function, pin_->collation, value)) {
    track_read(stub, key);
  }
}

}  // namespace cleave::extension
