// A query, from the planner to the end of its execution.

#include "extension/capture/publication/hooks.h"
#include "extension/cluster/random/draw.h"
#include "extension/cluster/serve/plans.h"
#include "extension/cluster/snapshot/moment.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/ddl/carry/migration.h"
#include "extension/ddl/table/dropped_objects.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/rights_guard.h"
#include "extension/ddl/table/site_changes.h"
#include "extension/ddl/table/tools.h"
#include "extension/ddl/table/version_guard.h"
#include "extension/hooks/hooks.h"
#include "extension/pg/version.h"
#include "extension/query/horizon/guard.h"
#include "extension/query/horizon/parent_check.h"
#include "extension/query/identity/hooks.h"
#include "extension/query/route/route.h"
#include "extension/query/route/shard_plans.h"
#include "extension/query/stub/buffered_rows.h"
#include "extension/query/stub/scan.h"
#include "extension/upkeep/backup/dump.h"
#include "extension/upkeep/backup/upgrade.h"

extern "C" {
#include "executor/executor.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
}

namespace cleave::extension {
namespace {

planner_hook_type other_planner = nullptr;
get_relation_info_hook_type other_relation_info = nullptr;
set_rel_pathlist_hook_type other_paths = nullptr;
ExecutorCheckPerms_hook_type other_permissions = nullptr;
ExecutorStart_hook_type other_start = nullptr;
ExecutorRun_hook_type other_run = nullptr;
ExecutorFinish_hook_type other_finish = nullptr;

PlannedStmt* plan_in_server(Planning it) {
  return other_planner(it.query, it.text, it.options, it.parameters);
}

PlannedStmt* carry_ddl_before_query(Planning planning) {
  if (Migration* migration = Migration::current()) {
    pg_entry([&] { migration->before_query(planning.text); });
  }
  return planning.run();
}

// Each step runs the later ones.
constexpr Planning::Step kPlanning[] = {
    follow_dump_planning,
    // A ctid is rewritten before the query is routed.
    plan_with_row_ids,
    route_query,
    carry_ddl_before_query,
    include_shards_of_targets,
    adapt_tool_query,
    redirect_publication_listing,
    plan_in_server,
};

constexpr void (*kPaths[])(const Paths&) = {
    redirect_dropped_objects,
    // A stub's paths are replaced before those by ctid are added.
    make_paths_remote,
    add_route_path,
    add_paths_by_row_id,
};

constexpr void (*kBeforeStart[])(QueryDesc*, int) = {
    finish_upgrade_in_pg_upgrade,
    refuse_query_across_versions,
    note_start_of_query,
    look_for_parent_in_own_snapshot,
    // The guard must see the shard that is chosen, or an old snapshot would find it empty.
    choose_shard_plan,
    guard_snapshot_of_query,
};

// For the query's own write, and for each in its WITH clause.
constexpr void (*kEachWrite[])(ModifyTableState*) = {
    check_replica_identity,
    retype_generated_columns,
    keep_row_identity,
};

constexpr void (*kAfterStart[])(QueryDesc*, int) = {
    note_opened_cursor,
    // After keep_row_identity, because it keeps the rows of a random table from changing shard.
    prepare_draws,
};

PlannedStmt* on_planning(Query* query, const char* text, int options, ParamListInfo parameters) {
  return Planning{query, text, options, parameters, kPlanning}.run();
}

void on_relation_info(PlannerInfo* root, Oid table, bool with_children, RelOptInfo* relation) {
  if (!with_children && describe_with_shards(root, table, relation)) return;
  if (other_relation_info != nullptr) other_relation_info(root, table, with_children, relation);
  leave_out_new_indexes(relation);
}

void on_paths(PlannerInfo* root, RelOptInfo* relation, Index position, RangeTblEntry* entry) {
  if (other_paths != nullptr) other_paths(root, relation, position, entry);
  for (const auto step : kPaths) step({root, relation, entry});
}

template <class... Rest>
bool on_permissions(List* tables, Rest... rest) {
  check_accesses(rights_to_check(tables, rest...));
  return other_permissions == nullptr || other_permissions(tables, rest...);
}

void prepare_if_write(void* node) {
  if (!IsA(node, ModifyTableState)) return;
  for (const auto step : kEachWrite) step(castNode(ModifyTableState, node));
}

void on_start(QueryDesc* query, int flags) {
  for (const auto step : kBeforeStart) step(query, flags);
  other_start(query, flags);
  prepare_if_write(query->planstate);
  const List* in_with = query->estate->es_auxmodifytables;
  for (int at = 0; at < list_length(in_with); ++at) prepare_if_write(list_nth(in_with, at));
  for (const auto step : kAfterStart) step(query, flags);
}

template <class... Rest>
void on_run(QueryDesc* query, Rest... rest) {
  with_draws(query, [&] { with_buffered_rows(query, [&] { other_run(query, rest...); }); });
}

void on_finish(QueryDesc* query) {
  with_draws(query, [&] { other_finish(query); });
  note_unlogged_writes(query);
  send_site_changes_of_query(query);
}

template <class Hook>
Hook install(Hook& hook, std::type_identity_t<Hook> own, std::type_identity_t<Hook> standard) {
  const Hook other = std::exchange(hook, own);
  return other != nullptr ? other : standard;
}

}  // namespace

void install_query_hooks() {
  other_planner = install(planner_hook, on_planning, standard_planner);
  other_relation_info = install(get_relation_info_hook, on_relation_info, nullptr);
  other_paths = install(set_rel_pathlist_hook, on_paths, nullptr);
  other_permissions = install(ExecutorCheckPerms_hook, on_permissions, nullptr);
  other_start = install(ExecutorStart_hook, on_start, standard_ExecutorStart);
  other_run = install(ExecutorRun_hook, on_run, standard_ExecutorRun);
  other_finish = install(ExecutorFinish_hook, on_finish, standard_ExecutorFinish);
}

}  // namespace cleave::extension
