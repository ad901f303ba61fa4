#include "server/backup/queued_rows.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/catalog/relations.h"
#include "server/catalog/scan.h"
#include "server/queue/dumped.h"
#include "server/queue/flush.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "nodes/parsenodes.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"
}

namespace cleave::server {
namespace {

struct QueueOfDump {
  // With batches that were committed before the dump began, and that it has waited for in vain.
  std::vector<Oid> undelivered{};
  // Stands for the dump in all of its sessions.
  std::optional<std::uint32_t> key{};
  bool leaves_them_out = false;
};

std::optional<QueueOfDump> queue_of_dump;

// The names of a transaction's snapshots differ only in their last part.
std::uint32_t key_of_snapshot(std::string_view name) {
  return std::hash<std::string_view>{}(name.substr(0, name.rfind('-')));
}

// By holding this, the dump's first session tells the others that the table's rows are not all in
// the dump.
LOCKTAG incomplete_mark(Oid table) {
  // The server's own advisory locks are of kinds 1 and 2.
  constexpr std::uint16_t kKind = 0xC1E3;
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, queue_of_dump->key.value(), table, kKind);
  return tag;
}

bool is_incomplete(Oid table) {
  if (queue_of_dump->leaves_them_out)
    return std::ranges::count(queue_of_dump->undelivered, table) != 0;
  const LOCKTAG mark = incomplete_mark(table);
  int holders = 0;
  pg_call(GetLockConflicts, &mark, AccessExclusiveLock, &holders);
  return holders > 0;
}

bool lists_relation(std::string_view query, Oid relation) {
  const std::size_t start = query.find("'{");
  if (start == std::string_view::npos) return false;
  const std::string_view list = query.substr(start + 2, query.find("}'", start) - start - 2);
  return fmt::format(",{},", list).find(fmt::format(",{},", relation)) != std::string::npos;
}

// With --inserts, pg_dump reads a table through a cursor, and otherwise names it in COPY.
Oid relation_read_by(const Node* statement) {
  if (IsA(statement, CopyStmt)) return find_relation(castNode(CopyStmt, statement)->relation);
  const List* tables = castNode(Query, castNode(DeclareCursorStmt, statement)->query)->rtable;
  return tables == NIL ? InvalidOid : linitial_node(RangeTblEntry, tables)->relid;
}

}  // namespace

void let_queue_drain() {
  Sql old_enough = sql("true");
  if (!pg_call(RecoveryInProgress)) {
    old_enough = batches_so_far();
    if (!versions_differ()) wait_while_senders_advance(old_enough);
  }
  queue_of_dump = {catalog_session().values<Oid>(
      sql("SELECT DISTINCT table_name::oid FROM cleave_internal.batch WHERE {}", old_enough))};
}

void note_imported_snapshot(const std::string& name) {
  if (queue_of_dump) queue_of_dump->key = key_of_snapshot(name);
}

// The query for columns lists every table that is dumped.
void follow_dump_query(std::string_view text) {
  if (!queue_of_dump || queue_of_dump->undelivered.empty() ||
      text.find("AS src(tbloid)") == std::string_view::npos ||
      text.find("attisdropped") == std::string_view::npos ||
      (dump_may_hold_batches() && lists_relation(text, table_of_dumped_batches())))
    return;
  queue_of_dump->leaves_them_out = true;
  if (!queue_of_dump->key) {
    queue_of_dump->key =
        key_of_snapshot(pg_call([] { return ExportSnapshot(GetTransactionSnapshot()); }));
  }
  for (const Oid table : queue_of_dump->undelivered) {
    const LOCKTAG mark = incomplete_mark(table);
    pg_call(LockAcquire, &mark, AccessShareLock, /*sessionLock=*/false, /*dontWait=*/false);
  }
}

void require_no_rows_left_out(const Node* statement) {
  if (!queue_of_dump || !queue_of_dump->key) return;
  const Oid relation = relation_read_by(statement);
  if (relation == InvalidOid) return;
  std::vector<Oid> tables = oids_of(pg_call(get_partition_ancestors, relation));
  tables.push_back(relation);
  for (const Oid table : tables) {
    if (!is_incomplete(table)) continue;
    throw Error(sqlstate::kWrongState,
                "the dump would lack rows that are in the insert queue of \"{}\"",
                relation_name(table))
        .with_detail("They are broken or held up, and this dump leaves out cleave's catalog.")
        .with_hint(
            "Dump the whole database, or try again when cleave.flush() succeeds. To leave the rows "
            "out, run pg_dump with PGOPTIONS='-c cleave.exact_dump=off'.");
  }
}

// A serializable transaction takes no snapshot of the workers.
bool dump_may_hold_batches() { return queue_of_dump && !IsolationIsSerializable(); }

void forget_queue_of_dump() { queue_of_dump.reset(); }

}  // namespace cleave::server
