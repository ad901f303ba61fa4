#include "extension/query/identity/hooks.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/scope.h"
#include "extension/query/identity/crossing.h"
#include "extension/query/identity/current_of.h"
#include "extension/query/identity/row_id_planning.h"

extern "C" {
#include "executor/executor.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "tcop/pquery.h"
}

namespace cleave::extension {
namespace {

planner_hook_type next_planner = nullptr;
set_rel_pathlist_hook_type next_paths = nullptr;
ExecutorStart_hook_type next_start = nullptr;

PlannedStmt* on_plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  const PlannerGlobal* inlined = put_row_ids_in(query);
  PlannedStmt* plan =
      (next_planner != nullptr ? next_planner : standard_planner)(query, text, options, parameters);
  if (inlined != nullptr) {
    plan->invalItems = list_concat(plan->invalItems, inlined->invalItems);
    plan->dependsOnRole |= inlined->dependsOnRole;
  }
  return plan;
}

void on_paths(PlannerInfo* root, RelOptInfo* relation, Index position, RangeTblEntry* entry) {
  if (next_paths != nullptr) next_paths(root, relation, position, entry);
  add_row_id_paths(root, relation, entry);
}

void prepare_write(PlanState* node) {
  if (!IsA(node, ModifyTableState)) return;
  auto* write = castNode(ModifyTableState, node);
  Relation table = write->rootResultRelInfo->ri_RelationDesc;
  const bool only_inserts =
      write->operation == CMD_INSERT &&
      castNode(ModifyTable, node->plan)->onConflictAction != ONCONFLICT_UPDATE;
  if (only_inserts || table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) return;
  pg_entry([&] {
    if (!find_distributed_table(table->rd_id)) return;
    resolve_current_of(write);
    if (write->operation != CMD_DELETE) watch_crossings(write);
  });
}

void on_start(QueryDesc* query, int flags) {
  (next_start != nullptr ? next_start : standard_ExecutorStart)(query, flags);
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
  if (ActivePortal != nullptr && ActivePortal->status == PORTAL_DEFINED &&
      ActivePortal->name[0] != '\0') {
    pg_entry(note_cursor);
  }
  prepare_write(query->planstate);
  const List* in_with = query->estate->es_auxmodifytables;
  for (int at = 0; at < list_length(in_with); ++at) {
    prepare_write(static_cast<PlanState*>(list_nth(in_with, at)));
  }
}

}  // namespace

void install_identity_hooks() {
  next_planner = std::exchange(planner_hook, on_plan);
  next_paths = std::exchange(set_rel_pathlist_hook, on_paths);
  next_start = std::exchange(ExecutorStart_hook, on_start);
}

}  // namespace cleave::extension
