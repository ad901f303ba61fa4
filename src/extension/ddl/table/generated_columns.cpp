// The planner leaves a null of the base type where a generated column of a domain will go. A plain
// table copies the new row into its own slot. A partitioned one keeps the plan's, and then fails
// any expression that reads the column.

#include "extension/ddl/table/hooks.h"
#include "extension/pg/scope.h"

extern "C" {
#include "executor/executor.h"
}

namespace cleave::extension {
namespace {

ExecutorStart_hook_type start_before_retyping = nullptr;

void retype_generated_columns(PlanState* node) {
  if (!IsA(node, ModifyTableState)) return;
  const auto* write = castNode(ModifyTableState, node);
  const RelationData* table = write->rootResultRelInfo->ri_RelationDesc;
  if (write->operation != CMD_INSERT || table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) return;
  TupleDesc planned = ExecGetResultType(outerPlanState(node));
  for (int at = 0; at < table->rd_att->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(table->rd_att, at);
    if (column->attgenerated != 0) TupleDescAttr(planned, at)->atttypid = column->atttypid;
  }
}

void start_and_retype(QueryDesc* query, int flags) {
  (start_before_retyping != nullptr ? start_before_retyping : standard_ExecutorStart)(query, flags);
  retype_generated_columns(query->planstate);
  const List* in_with = query->estate->es_auxmodifytables;
  for (int at = 0; at < list_length(in_with); ++at) {
    retype_generated_columns(static_cast<PlanState*>(list_nth(in_with, at)));
  }
}

}  // namespace

void install_generated_column_hook() {
  start_before_retyping = std::exchange(ExecutorStart_hook, start_and_retype);
}

}  // namespace cleave::extension
