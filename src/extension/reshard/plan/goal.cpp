#include "extension/reshard/plan/goal.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/reshard/plan/table_facts.h"
#include "extension/reshard/record/shard_names.h"

extern "C" {
#include "catalog/pg_inherits.h"
}

namespace cleave::extension {
namespace {

// Shards that are in the goal already stay as they are.
PlannedTable plan_table(const Request& request, Oid table, const Goal& goal) {
  const std::optional<DistributedTable> now = find_distributed_table(table);
  const bool is_plain = describe(table).relkind == RELKIND_RELATION;
  PlannedTable planned{table,
                       goal.distribution,
                       {},
                       {},
                       {},
                       {},
                       request.search_path,
                       is_plain || (now && now->holds_shards),
                       {}};
  const bool same_column =
      now && goal.distribution && now->distribution_column == goal.distribution->column;
  std::set<PlacedSlice> missing(goal.layout.begin(), goal.layout.end());
  std::map<Slice, ShardId> leaving;
  for (const Shard& shard : shards_of(table)) {
    if (same_column && missing.erase({shard.slice, shard.node}) != 0) continue;
    if (same_column) leaving[shard.slice] = shard.id;
    planned.sources.push_back(
        {shard.relation, shard.id, {}, shard.node, RelationId{shard.relation}});
  }
  if (is_plain) planned.sources.push_back({table, {}, {}, kCoordinator, RelationId{table}});

  auto ids = ShardIds(table, missing.size());
  for (const auto& [slice, node] : missing) {
    const ShardId id = ids.next();
    planned.targets.push_back(
        {id, InvalidOid, node, slice, leaving.contains(slice) ? leaving[slice] : id});
  }
  read_table_facts(planned);
  return planned;
}

}  // namespace

void plan_tree(const Request& request, Oid table, const Goal& goal, Plan& plan) {
  plan.push_back(plan_table(request, table, goal));
  for (const Oid child : oids_of(pg_call(find_inheritance_children, table, NoLock))) {
    if (!find_shard(child)) plan_tree(request, child, goal, plan);
  }
}

}  // namespace cleave::extension
