#pragma once

#include "extension/pg/scope.h"

extern "C" {
#include "commands/defrem.h"
#include "nodes/parsenodes.h"
#include "tcop/utility.h"
}

namespace cleave::extension {

// A utility statement on its way to the server.
struct Statement {
  ProcessUtility_hook_type next;
  PlannedStmt* planned;
  const char* text;
  bool read_only_tree;
  ProcessUtilityContext context;
  ParamListInfo parameters;
  QueryEnvironment* environment;
  DestReceiver* destination;
  QueryCompletion* completion;

  template <class Command>
  Command* tree() const {
    return reinterpret_cast<Command*>(planned->utilityStmt);
  }

  // A copy of the tree, which replaces it. The original may belong to a cached plan.
  template <class Command>
  Command* edit() {
    planned = static_cast<PlannedStmt*>(pg_call(copyObjectImpl, planned));
    return tree<Command>();
  }

  bool is_top_level() const { return context == PROCESS_UTILITY_TOPLEVEL; }

  void run() const {
    pg_call(next, planned, text, read_only_tree, context, parameters, environment, destination,
            completion);
  }
};

// Whether a list of options, as of VACUUM, turns this one on.
inline bool is_on(const List* options, std::string_view name) {
  bool on = false;
  for (DefElem* option : nodes_of<DefElem>(options)) {
    if (option->defname == name) on = pg_call(defGetBoolean, option);
  }
  return on;
}

// Each of these runs the statement, with what a distributed table needs before and after it.
void run_alter_table(Statement& statement);
void run_cluster(Statement& statement);
void run_copy(Statement& statement);
void run_create_index(Statement& statement);
void run_create_table(Statement& statement);
void run_drop(Statement& statement);
void run_drop_index_concurrently(Statement& statement);
void run_grant(Statement& statement);
void run_reindex(Statement& statement);
void run_rename(Statement& statement);
void run_set_schema(Statement& statement);
void run_truncate(Statement& statement);
void run_vacuum(Statement& statement);

}  // namespace cleave::extension
