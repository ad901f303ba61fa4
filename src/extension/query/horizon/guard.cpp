#include "extension/query/horizon/guard.h"

#include <utility>

#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/pg/names.h"
#include "extension/pg/statement.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// An ordinary statement takes its snapshot after its locks. A utility command that wraps a query
// takes it before, and until that query starts, nothing has been read with it.
bool wrapped_query_is_due = false;

// The first command after the last cutover that this backend made.
CommandId after_own_cutover = 0;

bool misses_rows(Oid relation, char kind, Snapshot snapshot, bool renewable = false) {
  // Of a partitioned table, only the shards that are new matter, but a routed query names none.
  // A serializable transaction also depends on the predicate locks that went with the old ones.
  if (kind != RELKIND_RELATION &&
      !(kind == RELKIND_PARTITIONED_TABLE && (renewable || IsolationIsSerializable()))) {
    return false;
  }
  const std::optional<FullTransactionId> horizon = horizon_of(relation);
  if (!horizon || snapshot == nullptr || snapshot->snapshot_type != SNAPSHOT_MVCC) return false;
  const TransactionId cutover = XidFromFullTransactionId(*horizon);
  return pg_call([&] {
    // Beyond this age the 32 bits of an xid mean another transaction.
    const bool ancient = ReadNextFullTransactionId().value - horizon->value > INT32_MAX / 2;
    if (ancient) return false;
    if (TransactionIdIsCurrentTransactionId(cutover)) return snapshot->curcid < after_own_cutover;
    return XidInMVCCSnapshot(cutover, snapshot);
  });
}

Error too_old(Oid relation) {
  const std::optional<Shard> shard = find_shard(relation);
  return Error(sqlstate::kSerializationFailure,
               "could not serialize access due to a concurrent reshape of \"{}\"",
               relation_name(shard ? shard->table : relation))
      .with_detail("The snapshot is older than the place where the rows are now.")
      .with_hint("Retry the transaction.");
}

// A rollback to a savepoint gives up the locks that keep a cutover away, but not what was read.
struct UsedInSavepoints {
  std::set<Oid> tables;
};

void note_use(Oid relation) {
  if (!IsolationIsSerializable() || !IsSubTransaction() || relation < FirstNormalObjectId) return;
  const std::optional<Shard> shard = find_shard(relation);
  Transaction::part<UsedInSavepoints>().tables.insert(shard ? shard->table : relation);
}

void check_query(QueryDesc* query) {
  const CommandDest destination = query->dest->mydest;
  const bool from_function = destination == DestSPI || destination == DestSQLFunction;
  const bool renewable = !from_function && std::exchange(wrapped_query_is_due, false);
  const List* tables = query->plannedstmt->rtable;
  for (int at = 0; at < list_length(tables); ++at) {
    const auto* table = static_cast<const RangeTblEntry*>(list_nth(tables, at));
    if (table->rtekind != RTE_RELATION) continue;
    note_use(table->relid);
    if (!misses_rows(table->relid, table->relkind, query->snapshot, renewable)) continue;
    if (!renewable) throw too_old(table->relid);
    // Functions and parallel workers of the query read with the active snapshot.
    return pg_call([&] {
      PopActiveSnapshot();
      PushCopiedSnapshot(GetTransactionSnapshot());
      UnregisterSnapshot(std::exchange(query->snapshot, RegisterSnapshot(GetActiveSnapshot())));
    });
  }
}

bool wraps_query(const Node* statement) {
  switch (nodeTag(statement)) {
    case T_CopyStmt:
      return !castNode(CopyStmt, statement)->is_from;
    case T_ExecuteStmt:
    case T_ExplainStmt:
    case T_CreateTableAsStmt:
    case T_DeclareCursorStmt:
    case T_RefreshMatViewStmt:
      return true;
    default:
      return false;
  }
}

// COPY reads a plain table without the executor. Returns whether it needs a new snapshot.
bool check_copy(const Node* statement, bool renewable) {
  if (!IsA(statement, CopyStmt)) return false;
  const auto* copy = castNode(CopyStmt, statement);
  // A serializable writer conflicts with readers whose predicate locks went with the old storage.
  if (copy->relation == nullptr || (copy->is_from && !IsolationIsSerializable())) return false;
  const Oid table =
      pg_call([&] { return RangeVarGetRelid(copy->relation, AccessShareLock, true); });
  note_use(table);
  if (!misses_rows(table, pg_call(get_rel_relkind, table), GetActiveSnapshot())) return false;
  if (!renewable) throw too_old(table);
  return true;
}

}  // namespace

void require_snapshot_after_cutover(Oid shard, Snapshot snapshot) {
  if (misses_rows(shard, RELKIND_RELATION, snapshot)) throw too_old(shard);
}

void guard_serializable_commit() {
  const auto* used = Transaction::find<UsedInSavepoints>();
  if (used == nullptr || GetTopTransactionIdIfAny() == InvalidTransactionId) return;
  for (const Oid table : used->tables) {
    pg_call(LockRelationOid, table, AccessShareLock);
    if (misses_rows(table, pg_call(get_rel_relkind, table), pg_call(GetTransactionSnapshot))) {
      throw too_old(table);
    }
  }
}

void note_own_cutover() { after_own_cutover = GetCurrentCommandId(false); }

void guard_snapshot_of_query(QueryDesc* query, int flags) {
  if (!IsParallelWorker() && (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) {
    pg_entry([&] { check_query(query); });
  }
}

void renew_snapshot_of_statement(Statement& statement) {
  const Node* tree = statement.tree<Node>();
  const bool renewable =
      statement.is_top_level() && !IsolationUsesXactSnapshot() && wraps_query(tree);
  const bool renew = check_copy(tree, renewable);
  if (renew) pg_call([] { PushActiveSnapshot(GetTransactionSnapshot()); });
  const Assigned due(wrapped_query_is_due, renewable, /*afterwards=*/false);
  statement.run();
  if (renew) pg_call(PopActiveSnapshot);
}

}  // namespace cleave::extension
