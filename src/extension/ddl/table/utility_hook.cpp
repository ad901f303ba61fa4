#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/request.h"
#include "extension/ddl/carry/migration.h"
#include "extension/ddl/table/dumped_parts.h"
#include "extension/ddl/table/early_refusal.h"
#include "extension/ddl/table/event_triggers.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/lost_parts.h"
#include "extension/ddl/table/node_guard.h"
#include "extension/ddl/table/restore.h"
#include "extension/ddl/table/tools.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

using Handler = void (*)(Statement&);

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

bool skip_if_cleaning(const Node* tree) {
  return (IsA(tree, DropStmt) && extension::skip_if_cleaning(castNode(DropStmt, tree))) ||
         (IsA(tree, AlterTableStmt) && extension::skip_if_cleaning(castNode(AlterTableStmt, tree)));
}

void run_whole(Statement& statement, Handler handler) {
  const LostParts lost;
  handler(statement);
  lost.require_none();
}

void define(Statement& statement, Handler handler) {
  undistribute_before_cascade(statement.planned->utilityStmt);
  const Defining defining;
  if ((statement.context == PROCESS_UTILITY_SUBCOMMAND && Migration::current() != nullptr) ||
      worker_nodes().empty()) {
    return run_whole(statement, handler);
  }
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
  run_whole(statement, handler);
  migration.send();
}

void handle(Statement& statement, Handler handler) {
  // A job may have ended since this transaction last took a lock.
  pg_call(AcceptInvalidationMessages);
  if (!extension_installed()) return statement.run();
  Node* tree = statement.planned->utilityStmt;
  refuse_early(tree);
  refuse_to_rebuild(tree);
  if (!defines(tree)) return handler(statement);
  if (skip_if_cleaning(tree) || make_way_for_dumped_part(tree)) return;
  refuse_across_nodes(statement);
  with_event_triggers(statement, [&] { define(statement, handler); });
}

}  // namespace

bool is_changing_definitions() { return running_definitions > 0; }

void run_as_on_plain_table(Statement& statement) {
  Node* tree = statement.tree<Node>();
  const Handler handler = handler_for(tree);
  // The server refuses DDL in these states, before it takes any lock.
  const bool cannot_write = XactReadOnly || IsInParallelMode();
  if (handler == nullptr || (cannot_write && !IsA(tree, CopyStmt)) || is_cleaves_own_work()) {
    return statement.run();
  }
  handle(statement, handler);
}

}  // namespace cleave::extension
