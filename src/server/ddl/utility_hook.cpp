#include "server/bridge/scope.h"
#include "server/bridge/statement.h"
#include "server/catalog/scan.h"
#include "server/catalog/statement_source.h"
#include "server/cluster/nodes.h"
#include "server/ddl/early_refusal.h"
#include "server/ddl/hooks.h"
#include "server/ddl/node_guard.h"
#include "server/migration/migration.h"
#include "server/remote/request.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace cleave::server {
namespace {

using Handler = void (*)(Statement&);

ProcessUtility_hook_type next_utility = nullptr;

void run_unchanged(Statement& statement) { statement.run(); }

int running_definitions = 0;

class Defining {
 public:
  Defining() { ++running_definitions; }
  Defining(const Defining&) = delete;
  Defining& operator=(const Defining&) = delete;
  ~Defining() { --running_definitions; }
};

// EXPLAIN and EXECUTE count as what they run, which comes to the hook by itself if it matters.
bool defines(Node* tree) {
  return !IsA(tree, ExplainStmt) && !IsA(tree, ExecuteStmt) && !IsA(tree, PrepareStmt) &&
         !IsA(tree, ClusterStmt) && !IsA(tree, ReindexStmt) &&
         GetCommandLogLevel(tree) == LOGSTMT_DDL;
}

// Null for the statements that concern neither a job nor a distributed table.
Handler handler_for(Node* tree) {
  switch (nodeTag(tree)) {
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
    case T_ReindexStmt:
      return run_reindex;
    case T_VacuumStmt:
      return run_vacuum;
    default:
      return defines(tree) ? run_unchanged : nullptr;
  }
}

void handle(Statement& statement, Handler handler) {
  // A job may have ended since this transaction last took a lock.
  pg_call(AcceptInvalidationMessages);
  if (!extension_installed()) return statement.run();
  refuse_early(statement.planned->utilityStmt);
  if (!defines(statement.planned->utilityStmt)) return handler(statement);
  refuse_across_nodes(statement);
  const Defining defining;
  if (statement.context == PROCESS_UTILITY_SUBCOMMAND && Migration::current() != nullptr) {
    return handler(statement);
  }
  if (worker_nodes().empty()) return handler(statement);
  // The server scribbles on the tree, and a statement that commits frees the transaction's memory.
  const Arena arena;
  const Node* original = [&] {
    const AllocateIn in_arena(arena);
    return static_cast<Node*>(pg_call(copyObjectImpl, statement.planned->utilityStmt));
  }();
  // CREATE TABLE AS reads under the transaction's own snapshot; validation must not.
  std::optional<ViewsAreLatest> latest;
  if (!IsA(original, CreateTableAsStmt) && !IsA(original, RefreshMatViewStmt)) latest.emplace();
  Migration migration(original);
  handler(statement);
  migration.send();
}

void process_utility(PlannedStmt* planned, const char* text, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo parameters,
                     QueryEnvironment* environment, DestReceiver* destination,
                     QueryCompletion* completion) {
  const NodeTag tag = nodeTag(planned->utilityStmt);
  const Handler handler = handler_for(planned->utilityStmt);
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

bool is_changing_definitions() { return running_definitions > 0; }

void install_utility_hook() {
  next_utility = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = process_utility;
}

}  // namespace cleave::server
