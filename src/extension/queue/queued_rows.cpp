#include "extension/queue/queued_rows.h"

#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/queue/dumped.h"
#include "extension/queue/flush.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "nodes/parsenodes.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

struct QueueOfDump {
  // Stands for the dump in all of its sessions.
  std::optional<std::uint32_t> key{};
  bool lacks_batches = false;
};

std::optional<QueueOfDump> queue_of_dump;

// The names of a transaction's snapshots differ only in their last part.
std::uint32_t key_of_snapshot(std::string_view name) {
  return std::hash<std::string_view>{}(name.substr(0, name.rfind('-')));
}

// By holding this, the dump's first session tells the others that the dump has no batches.
LOCKTAG mark_of_dump(std::uint32_t key) {
  // The server's own advisory locks are of kinds 1 and 2.
  constexpr std::uint16_t kKind = 0xC1E3;
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, key, 0, kKind);
  return tag;
}

bool dump_lacks_batches() {
  if (!queue_of_dump || !queue_of_dump->key) return false;
  if (queue_of_dump->lacks_batches) return true;
  const LOCKTAG mark = mark_of_dump(*queue_of_dump->key);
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

struct TableRead {
  Oid relation = InvalidOid;
  std::vector<Sql> columns{};
};

TableRead read_by(const CopyStmt* copy) {
  TableRead read{find_relation(copy->relation)};
  for (const String* name : nodes_of<String>(copy->attlist))
    read.columns.push_back(to_sql(Identifier{name->sval}));
  return read;
}

// As with --inserts. A generated column is read as NULL.
TableRead read_by(const DeclareCursorStmt* cursor) {
  const auto* query = castNode(Query, cursor->query);
  if (query->rtable == NIL) return {};
  TableRead read{linitial_node(RangeTblEntry, query->rtable)->relid};
  for (const TargetEntry* column : nodes_of<TargetEntry>(query->targetList))
    read.columns.push_back(IsA(column->expr, Var) ? to_sql(Identifier{column->resname})
                                                  : sql("NULL"));
  return read;
}

}  // namespace

void let_queue_drain() {
  if (!pg_call(RecoveryInProgress) && !versions_differ())
    wait_while_senders_advance(batches_so_far());
  queue_of_dump = QueueOfDump{};
}

void note_imported_snapshot(const std::string& name) {
  if (queue_of_dump) queue_of_dump->key = key_of_snapshot(name);
}

// The query for columns lists every table that is dumped.
void follow_dump_query(std::string_view text) {
  if (!queue_of_dump || text.find("AS src(tbloid)") == std::string_view::npos ||
      text.find("attisdropped") == std::string_view::npos ||
      (dump_may_hold_batches() && lists_relation(text, table_of_dumped_batches())))
    return;
  queue_of_dump->lacks_batches = true;
  const std::uint32_t key = queue_of_dump->key ? *queue_of_dump->key : key_of_snapshot(pg_call([] {
    return ExportSnapshot(GetTransactionSnapshot());
  }));
  queue_of_dump->key = key;
  const LOCKTAG mark = mark_of_dump(key);
  pg_call(LockAcquire, &mark, AccessShareLock, /*sessionLock=*/false, /*dontWait=*/false);
}

DumpStatement with_queued_rows(DumpStatement statement) {
  if (!dump_lacks_batches()) return statement;
  const Node* tree = statement.planned->utilityStmt;
  const bool copies = IsA(tree, CopyStmt);
  const TableRead read =
      copies ? read_by(castNode(CopyStmt, tree)) : read_by(castNode(DeclareCursorStmt, tree));
  if (read.relation == InvalidOid || lanes_into(read.relation).empty()) return statement;
  if (!dump_may_hold_batches() || versions_differ()) throw rows_left_out(read.relation);

  const QualifiedName name = qualified_name(read.relation);
  const Sql rows =
      sql("SELECT {} FROM ONLY {} UNION ALL SELECT {} FROM cleave_internal.rows_to_dump(NULL::{})",
          read.columns, name, read.columns, name);
  const Sql replacement =
      copies ? sql("COPY ({}) TO stdout", rows)
             : sql("DECLARE {} CURSOR FOR {}",
                   Identifier{castNode(DeclareCursorStmt, tree)->portalname}, rows);
  return pg_call([&] {
    const char* text = pstrdup(replacement.text().c_str());
    PlannedStmt* planned = makeNode(PlannedStmt);
    planned->commandType = CMD_UTILITY;
    planned->canSetTag = true;
    planned->utilityStmt =
        parse_analyze_fixedparams(linitial_node(RawStmt, raw_parser(text, RAW_PARSE_DEFAULT)), text,
                                  nullptr, 0, nullptr)
            ->utilityStmt;
    return DumpStatement{planned, text};
  });
}

bool dump_may_hold_batches() { return queue_of_dump.has_value(); }

void forget_queue_of_dump() { queue_of_dump.reset(); }

}  // namespace cleave::extension
