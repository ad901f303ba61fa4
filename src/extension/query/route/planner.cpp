// Finds the levels of a statement that workers can run, and gives the planner a path for each.

#include "extension/catalog/stub_scopes.h"
#include "extension/pg/version.h"
#include "extension/query/route/draft.h"
#include "extension/query/route/shard_plans.h"
#include "extension/query/route/statements.h"
#include "extension/queue/enqueue.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

constexpr Cost kRoundTrip = 25;
constexpr Cost kRowTransfer = 0.03;

bool enabled = true;

bool has_partitioned_table(Node* node, void* context) {
  if (node == nullptr) return false;
  if (!IsA(node, Query)) {
    return expression_tree_walker(node, as_callback<has_partitioned_table>(), context);
  }
  auto* query = castNode(Query, node);
  for (int at = 0; at < list_length(query->rtable); ++at) {
    const auto* entry = list_nth_node(RangeTblEntry, query->rtable, at);
    if (entry->relkind == RELKIND_PARTITIONED_TABLE ||
        has_partitioned_table(reinterpret_cast<Node*>(entry->subquery), context)) {
      return true;
    }
  }
  return (query->hasSubLinks || query->cteList != NIL) &&
         query_tree_walker(query, as_callback<has_partitioned_table>(), context,
                           QTW_IGNORE_RT_SUBQUERIES);
}

bool has_unflattenable_column(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, Var)) return resists_flattening(castNode(Var, node));
  return IsA(node, Query)
             ? query_tree_walker(castNode(Query, node), as_callback<has_unflattenable_column>(),
                                 context, 0)
             : expression_tree_walker(node, as_callback<has_unflattenable_column>(), context);
}

bool collect_sublinks(Node* node, List** found) {
  if (node == nullptr) return false;
  if (IsA(node, SubLink)) *found = lappend(*found, castNode(SubLink, node)->subselect);
  return expression_tree_walker(node, as_callback<collect_sublinks>(), found);
}

// Whether WHERE has a condition on nothing but the subquery's groups.
bool filters_groups(Query* query, int position, const Query* subquery) {
  const auto is_group = [&](Node* node) {
    const Var* column = as_column(node);
    if (column == nullptr || column->varno != position) return false;
    TargetEntry* target = get_tle_by_resno(subquery->targetList, column->varattno);
    return target != nullptr && !pg_call(contain_aggs_of_level, reinterpret_cast<Node*>(target), 0);
  };
  return std::ranges::any_of(
      conjuncts_of(without_join_columns(query, query->jointree->quals)), [&](Node* part) {
        const std::vector<Node*> columns = nodes_of<Node>(pg_call(pull_vars_of_level, part, 0));
        return !columns.empty() && std::ranges::all_of(columns, is_group);
      });
}

// The query of a WITH entry of this level, if the entry names one.
Query* common_query(const Query* query, const RangeTblEntry* entry) {
  for (CommonTableExpr* common : nodes_of<CommonTableExpr>(query->cteList)) {
    if (entry->rtekind == RTE_CTE && entry->ctelevelsup == 0 &&
        strcmp(common->ctename, entry->ctename) == 0) {
      return castNode(Query, common->ctequery);
    }
  }
  return nullptr;
}

void route_levels(Query* query, Level level) {
  pg_call(check_stack_depth);
  const List* from = query->jointree->fromlist;
  const bool passes_rows = level.stands_alone && query->rowMarks == NIL &&
                           query->jointree->quals == nullptr && query->limitCount == nullptr &&
                           list_length(from) == 1 && IsA(linitial(from), RangeTblRef);
  std::set<const Query*> filtered;
  for (int position = 1; position <= list_length(query->rtable); ++position) {
    const RangeTblEntry* entry = rt_fetch(position, query->rtable);
    if (const Query* common = common_query(query, entry)) {
      if (filters_groups(query, position, common)) filtered.insert(common);
    } else if (entry->rtekind == RTE_SUBQUERY && !entry->security_barrier) {
      route_levels(entry->subquery,
                   {false, passes_rows,
                    level.is_filtered || filters_groups(query, position, entry->subquery)});
    }
  }
  for (CommonTableExpr* common : nodes_of<CommonTableExpr>(query->cteList)) {
    auto* inner = castNode(Query, common->ctequery);
    route_levels(inner, {.is_filtered = filtered.contains(inner)});
  }
  if (query->hasSubLinks) {
    List* sublinks = NIL;
    pg_call([&] {
      query_tree_walker(query, as_callback<collect_sublinks>(), &sublinks,
                        QTW_IGNORE_RC_SUBQUERIES);
    });
    for (Query* inner : nodes_of<Query>(sublinks)) route_levels(inner, {});
  }
  if (query->commandType == CMD_SELECT) route_select(query, level);
}

// Returns whether it was a write, and has become a SELECT.
bool route_statement(Query* query, int options) {
  const CmdType command = query->commandType;
  if (command == CMD_MERGE ||
      pg_call(has_unflattenable_column, reinterpret_cast<Node*>(query), nullptr)) {
    return false;
  }
  const bool may_be_queued = command == CMD_INSERT && inserts_are_queued() &&
                             query->returningList == NIL && query->onConflict == nullptr;
  if (command != CMD_SELECT && !may_be_queued && route_write(query)) return true;
  // WHERE CURRENT OF needs the scan of a stub.
  const bool is_cursor = (options & CURSOR_OPT_FAST_PLAN) != 0;
  route_levels(query,
               {.is_top = true,
                .stands_alone = command == CMD_INSERT || (command == CMD_SELECT && !is_cursor)});
  return false;
}

Plan* plan_path(PlannerInfo* root, RelOptInfo* relation, CustomPath* /*path*/, List* targets,
                List* clauses, List* /*children*/) {
  const RangeTblEntry* entry = planner_rt_fetch(relation->relid, root);
  CustomScan* scan = makeNode(CustomScan);
  scan->methods = remote_query_methods();
  scan->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  scan->scan.plan.targetlist = targets;
  scan->scan.plan.qual = extract_actual_clauses(clauses, false);
  scan->custom_private = static_cast<List*>(linitial(entry->values_lists));
  scan->custom_exprs = static_cast<List*>(lsecond(entry->values_lists));
  for (int at = 0; at < list_length(entry->coltypes); ++at) {
    const auto number = static_cast<AttrNumber>(at + 1);
    Var* column =
        makeVar(static_cast<int>(relation->relid), number, list_nth_oid(entry->coltypes, at),
                list_nth_int(entry->coltypmods, at), list_nth_oid(entry->colcollations, at), 0);
    scan->custom_scan_tlist =
        lappend(scan->custom_scan_tlist, makeTargetEntry(&column->xpr, number, nullptr, false));
  }
  return &scan->scan.plan;
}

constexpr CustomPathMethods kPathMethods{"Remote Query", plan_path, nullptr};

}  // namespace

void register_routing() {
  pg_call(DefineCustomBoolVariable, "cleave.enable_routing",
          "Lets workers run whole statements, aggregates and joins.", nullptr, &enabled, true,
          PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
  pg_call(RegisterCustomScanMethods, remote_query_methods());
  register_shard_plans();
}

PlannedStmt* route_query(Planning planning) {
  Query* query = planning.query;
  const CmdType command = query->commandType;
  const bool returns = query->returningList != NIL;
  if (!enabled || StubsAreLeftOut::now() ||
      !has_partitioned_table(reinterpret_cast<Node*>(query), nullptr)) {
    return planning.run();
  }
  if (planning.parameters == nullptr) {
    if (PlannedStmt* by_key =
            pg_entry([&] { return plan_by_key(query, planning.text, planning.options); }))
      return by_key;
  }
  if (!pg_entry([&] { return route_statement(query, planning.options); })) return planning.run();
  planning.options &= ~CURSOR_OPT_PARALLEL_OK;
  PlannedStmt* plan = planning.run();
  plan->commandType = query->commandType = command;
  plan->hasReturning = returns;
  // Whether a worker may write depends on the role's privileges.
  plan->dependsOnRole = true;
  return plan;
}

void add_route_path(const Paths& paths) {
  const auto [root, relation, entry] = paths;
  if (!Draft::is_installed(entry) || IS_DUMMY_REL(relation)) return;
  const auto* packed = static_cast<Node*>(linitial(linitial_node(List, entry->values_lists)));
  relation->rows = relation->tuples =
      pg_entry([&] { return static_cast<double>(Route::unpack(packed).rows); });
  relation->consider_parallel = false;
  relation->pathlist = NIL;
  CustomPath* path = makeNode(CustomPath);
  path->methods = &kPathMethods;
  path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  path->path.pathtype = T_CustomScan;
  path->path.parent = relation;
  path->path.pathtarget = relation->reltarget;
  path->path.rows = relation->rows;
  path->path.startup_cost = kRoundTrip;
  path->path.total_cost = kRoundTrip + kRowTransfer * relation->rows;
  add_path(relation, &path->path);
}

}  // namespace cleave::extension
