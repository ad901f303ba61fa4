// The planner leaves a null of the base type where a generated column of a domain will go. A plain
// table copies the new row into its own slot. A partitioned one keeps the plan's, and then fails
// any expression that reads the column.

#include "extension/ddl/table/hooks.h"
#include "extension/pg/scope.h"

extern "C" {
#include "executor/executor.h"
}

namespace cleave::extension {

void retype_generated_columns(ModifyTableState* write) {
  const RelationData* table = write->rootResultRelInfo->ri_RelationDesc;
  if (write->operation != CMD_INSERT || table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) return;
  TupleDesc planned = ExecGetResultType(outerPlanState(write));
  for (int at = 0; at < table->rd_att->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(table->rd_att, at);
    if (column->attgenerated != 0) TupleDescAttr(planned, at)->atttypid = column->atttypid;
  }
}

}  // namespace cleave::extension
