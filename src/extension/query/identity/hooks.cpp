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

PlannedStmt* plan_with_row_ids(Planning planning) {
  const PlannerGlobal* inlined = put_row_ids_in(planning.query);
  PlannedStmt* plan = planning.run();
  if (inlined != nullptr) {
    plan->invalItems = list_concat(plan->invalItems, inlined->invalItems);
    plan->dependsOnRole |= inlined->dependsOnRole;
  }
  return plan;
}

void add_paths_by_row_id(const Paths& paths) {
  add_row_id_paths(paths.root, paths.relation, paths.entry);
}

void keep_row_identity(ModifyTableState* write) {
  Relation table = write->rootResultRelInfo->ri_RelationDesc;
  const bool only_inserts =
      write->operation == CMD_INSERT &&
      castNode(ModifyTable, write->ps.plan)->onConflictAction != ONCONFLICT_UPDATE;
  if (only_inserts || table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE ||
      (write->ps.state->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
    return;
  pg_entry([&] {
    if (!find_distributed_table(table->rd_id)) return;
    resolve_current_of(write);
    if (write->operation != CMD_DELETE) watch_crossings(write);
  });
}

void note_opened_cursor(QueryDesc* /*query*/, int flags) {
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && ActivePortal != nullptr &&
      ActivePortal->status == PORTAL_DEFINED && ActivePortal->name[0] != '\0') {
    pg_entry(note_cursor);
  }
}

}  // namespace cleave::extension
