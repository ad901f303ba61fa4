#include "extension/ddl/table/reference.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/reference/changes.h"
#include "extension/cluster/reference/triggers.h"
#include "extension/pg/names.h"
#include "extension/reshard/plan/reference_table.h"

extern "C" {
#include "catalog/namespace.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

ProcessUtility_hook_type after_reference_hook = nullptr;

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

void around_ddl(PlannedStmt* planned, const char* text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  Node* statement = planned->utilityStmt;
  const bool concerns_copies = pg_entry([&] {
    if (context == PROCESS_UTILITY_SUBCOMMAND || is_cleaves_own_work() ||
        IsA(statement, TransactionStmt) || !may_change_definitions(statement)) {
      return false;
    }
    send_reference_changes();
    return true;
  });
  after_reference_hook(planned, text, read_only_tree, context, parameters, environment, destination,
                       completion);
  if (!concerns_copies) return;
  pg_entry([&] {
    const Oid table = altered_reference_table(statement);
    if (table == InvalidOid) return;
    require_copyable(table, fmt::format("cannot alter reference table \"{}\" in this way",
                                        relation_name(table)));
    keep_reference_triggers_enabled(table);
  });
}

}  // namespace

void install_reference_hook() {
  after_reference_hook = std::exchange(ProcessUtility_hook, around_ddl);
}

}  // namespace cleave::extension
