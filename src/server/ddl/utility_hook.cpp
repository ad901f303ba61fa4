#include "server/catalog/scan.h"
#include "server/ddl/early_refusal.h"
#include "server/ddl/hooks.h"
#include "server/ddl/source.h"
#include "server/ddl/statement.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace cleave::server {
namespace {

using Handler = void (*)(Statement&);

ProcessUtility_hook_type next_utility = nullptr;

void run_unchanged(Statement& statement) { statement.run(); }

// Null for the statements that concern neither a job nor a distributed table.
Handler handler_for(NodeTag tag) {
  switch (tag) {
    case T_AlterObjectSchemaStmt:
      return run_set_schema;
    case T_AlterTableStmt:
      return run_alter_table;
    case T_ClusterStmt:
      return run_cluster;
    case T_CopyStmt:
      return run_copy;
    case T_CreateForeignTableStmt:
    case T_CreateStmt:
      return run_create_table;
    case T_DropStmt:
      return run_drop;
    case T_GrantStmt:
      return run_grant;
    case T_IndexStmt:
      return run_create_index;
    case T_RenameStmt:
      return run_rename;
    case T_TruncateStmt:
      return run_truncate;
    case T_AlterPublicationStmt:
    case T_CreateTrigStmt:
    case T_VacuumStmt:
      return run_unchanged;
    default:
      return nullptr;
  }
}

void handle(Statement& statement, Handler handler) {
  // A job may have ended since this transaction last took a lock.
  pg_call(AcceptInvalidationMessages);
  if (!extension_installed()) return statement.run();
  refuse_early(statement.planned->utilityStmt);
  handler(statement);
}

void process_utility(PlannedStmt* planned, const char* text, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo parameters,
                     QueryEnvironment* environment, DestReceiver* destination,
                     QueryCompletion* completion) {
  const NodeTag tag = nodeTag(planned->utilityStmt);
  const Handler handler = handler_for(tag);
  // The server refuses DDL in these states, before it takes any lock.
  const bool cannot_write = XactReadOnly || IsInParallelMode();
  if (handler == nullptr || (cannot_write && tag != T_CopyStmt) || is_cleaves_own_work()) {
    return next_utility(planned, text, read_only_tree, context, parameters, environment,
                        destination, completion);
  }
  Statement statement{next_utility, planned,     text,        read_only_tree, context,
                      parameters,   environment, destination, completion};
  pg_entry([&] { handle(statement, handler); });
}

}  // namespace

void install_utility_hook() {
  next_utility = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = process_utility;
}

}  // namespace cleave::server
