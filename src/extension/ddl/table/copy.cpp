// The server refuses COPY TO and COPY FREEZE on a partitioned table.

#include "extension/capture/publication/initial_copy.h"
#include "extension/catalog/relations.h"
#include "extension/ddl/table/hooks.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/query/stub/buffered_rows.h"
#include "extension/queue/enqueue.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/copy.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// Has the columns that COPY would write, which leaves out generated ones. Runs under pg_call.
Node* query_for(Relation table, List* column_names) {
  TupleDesc columns = RelationGetDescr(table);
  const List* numbers = CopyGetAttnums(columns, table, column_names);
  SelectStmt* query = makeNode(SelectStmt);
  for (int at = 0; at < list_length(numbers); ++at) {
    const char* name = NameStr(TupleDescAttr(columns, list_nth_int(numbers, at) - 1)->attname);
    ColumnRef* column = makeNode(ColumnRef);
    column->fields = lappend(NIL, makeString(pstrdup(name)));
    column->location = -1;
    ResTarget* target = makeNode(ResTarget);
    target->val = reinterpret_cast<Node*>(column);
    target->location = -1;
    query->targetList = lappend(query->targetList, target);
  }
  query->fromClause = lappend(NIL, makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
                                                pstrdup(RelationGetRelationName(table)), -1));
  return reinterpret_cast<Node*>(query);
}

// With the statement's own lock, so that no cutover changes the table's kind afterwards.
Oid lock_table(const CopyStmt* command) {
  return pg_call(RangeVarGetRelidExtended, command->relation,
                 command->is_from ? RowExclusiveLock : AccessShareLock, RVR_MISSING_OK, nullptr,
                 nullptr);
}

void copy_out(Statement& statement) {
  if (statement.tree<CopyStmt>()->relation == nullptr) return statement.run();
  const Oid table = lock_table(statement.tree<CopyStmt>());
  if (holds_shards(table)) {
    auto* command = statement.edit<CopyStmt>();
    command->query = pg_call(query_for, OpenRelation(table, NoLock).get(), command->attlist);
    command->relation = nullptr;
    command->attlist = NIL;
  }
  statement.run();
}

bool is_freeze(const DefElem* option) { return strcmp(option->defname, "freeze") == 0; }

// FREEZE only spares a later VACUUM some work.
void copy_in(Statement& statement) {
  const auto* original = statement.tree<CopyStmt>();
  if (std::ranges::any_of(nodes_of<DefElem>(original->options), is_freeze) && !XactReadOnly &&
      holds_shards(lock_table(original))) {
    auto* command = statement.edit<CopyStmt>();
    for (DefElem* option : nodes_of<DefElem>(command->options)) {
      if (is_freeze(option)) command->options = pg_call(list_delete_ptr, command->options, option);
    }
  }
  const Oid table = inserts_are_queued() && !XactReadOnly ? lock_table(original) : InvalidOid;
  buffering_rows(table, pg_call(GetCurrentCommandId, false), [&] { statement.run(); });
}

}  // namespace

void run_copy(Statement& statement) {
  if (statement.tree<CopyStmt>()->is_from) return copy_in(statement);
  narrow_initial_copy(statement, copy_out);
}

}  // namespace cleave::extension
