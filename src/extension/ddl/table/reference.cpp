#include "extension/ddl/table/reference.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/reference/changes.h"
#include "extension/cluster/reference/triggers.h"
#include "extension/pg/names.h"
#include "extension/pg/statement.h"
#include "extension/reshard/plan/reference_table.h"

extern "C" {
#include "catalog/namespace.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

bool may_change_definitions(Node* statement) {
  return !IsA(statement, CopyStmt) && !IsA(statement, TruncateStmt) &&
         pg_call(GetCommandLogLevel, statement) == LOGSTMT_DDL;
}

Oid altered_reference_table(Node* statement) {
  if (!IsA(statement, AlterTableStmt) || !extension_installed()) return InvalidOid;
  const Oid table = pg_call([&] {
    return RangeVarGetRelid(castNode(AlterTableStmt, statement)->relation, NoLock, true);
  });
  return table != InvalidOid && is_reference_table(table) ? table : InvalidOid;
}

}  // namespace

void keep_reference_copies(Statement& statement) {
  Node* tree = statement.tree<Node>();
  if (statement.is_subcommand() || is_cleaves_own_work() || IsA(tree, TransactionStmt) ||
      !may_change_definitions(tree)) {
    return statement.run();
  }
  send_reference_changes();
  statement.run();
  const Oid table = altered_reference_table(tree);
  if (table == InvalidOid) return;
  require_copyable(
      table, fmt::format("cannot alter reference table \"{}\" in this way", relation_name(table)));
  keep_reference_triggers_enabled(table);
}

}  // namespace cleave::extension
