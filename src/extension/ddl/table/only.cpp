// ONLY leaves out a table's children. A plain table had none, so it must not leave out shards.

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/ddl/table/hooks.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"

extern "C" {
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

bool hides_shards(const RangeTblEntry* entry) {
  return !entry->inh && entry->relkind == RELKIND_PARTITIONED_TABLE &&
         pg_entry([&] { return holds_shards(entry->relid); });
}

void include_shards_of_target(const Query* query) {
  if (query->resultRelation == 0 || query->commandType == CMD_INSERT) return;
  RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
  if (hides_shards(target)) target->inh = true;
}

// A job may shard the table while the statement waits for its lock.
bool has_or_may_get_shards(Oid table) {
  return holds_shards(table) ||
         (job_using(table) && pg_call(get_rel_relkind, table) == RELKIND_RELATION);
}

}  // namespace

void run_truncate(Statement& statement) {
  for (RangeVar* name : nodes_of<RangeVar>(statement.edit<TruncateStmt>()->relations)) {
    if (!name->inh && has_or_may_get_shards(find_relation(name))) name->inh = true;
  }
  statement.run();
}

// The planner looks at the table that a query writes before it asks about any relation. Only the
// top query and its WITH queries can write.
PlannedStmt* include_shards_of_targets(Planning planning) {
  const Query* query = planning.query;
  include_shards_of_target(query);
  for (int at = 0; at < list_length(query->cteList); ++at) {
    include_shards_of_target(
        castNode(Query, list_nth_node(CommonTableExpr, query->cteList, at)->ctequery));
  }
  return planning.run();
}

// Tables that are read are caught here. That costs no walk of the query, and it finds those in
// the functions that the planner inlines.
bool describe_with_shards(PlannerInfo* root, Oid table, RelOptInfo* relation) {
  RangeTblEntry* entry = planner_rt_fetch(relation->relid, root);
  if (!hides_shards(entry)) return false;
  entry->inh = true;
  relation->pages = 0;
  relation->tuples = 0;
  // Comes back to the hook, and so reaches those of other extensions.
  get_relation_info(root, table, /*inhparent=*/true, relation);
  return true;
}

}  // namespace cleave::extension
