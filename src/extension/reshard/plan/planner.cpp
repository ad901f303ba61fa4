#include "extension/reshard/plan/planner.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/reshard/plan/colocation.h"
#include "extension/reshard/plan/goal.h"
#include "extension/reshard/plan/named_shards.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/record/claims.h"

namespace cleave::extension {
namespace {

Plan plan_into(const Request& request, const std::string& column, const Group& group) {
  Plan plan;
  plan_tree(request, request.table,
            {Distribution{column, group.id, group.is_default}, group.layout}, plan);
  return plan;
}

DistributedTable require_distributed(const Request& request) {
  const std::optional<DistributedTable> table = find_distributed_table(request.table);
  if (!table) {
    throw request.refusal(sqlstate::kWrongState)
        .with_detail("\"{}\" is not distributed.", relation_name(request.table))
        .with_hint("The view cleave.tables lists those that are.");
  }
  return *table;
}

DistributedTable require_distributed_root(const Request& request) {
  DistributedTable table = require_distributed(request);
  if (describe(request.table).relispartition) {
    throw request.refusal(sqlstate::kWrongObjectType)
        .with_detail("It is a partition, and is distributed as its parent is.")
        .with_hint("Name the topmost partitioned table instead.");
  }
  return table;
}

void require_key(const Request& request) {
  if (!require_distributed(request).distribution_column.empty()) return;
  throw request.refusal(sqlstate::kNotSupported)
      .with_detail("The table is distributed randomly, so no key says where each row would go.")
      .with_hint("Call undistribute_table(), and distribute the table anew.");
}

// `relayout` runs once the group is claimed, so that what it reads stays true.
Plan plan_group(const Request& request, const std::function<Layout()>& relayout) {
  const ColocationId group = require_distributed(request).colocation;
  const std::vector<Oid> roots = claim_group(request, group);
  if (require_distributed(request).colocation != group) return plan_group(request, relayout);
  const Layout layout = relayout();
  Plan plan;
  for (const Oid root : roots) {
    require_suitable(request, root, std::nullopt);
    const DistributedTable now = find_distributed_table(root).value();
    plan_tree(request, root,
              {Distribution{now.distribution_column, group, now.default_group}, layout}, plan);
  }
  return plan;
}

// A shard takes those colocated with it along.
Plan plan_moves(const Request& request) {
  std::map<ColocationId, std::map<ShardId, NodeId>> moves;
  for (std::size_t at = 0; at < request.shards.size(); ++at) {
    const ShardId shard = request.shards[at];
    moves[find_distributed_table(table_of_shard(shard)).value().colocation][shard] =
        request.nodes.at(at);
  }
  Plan plan;
  for (const auto& [group, destinations] : moves) {
    Request part = request;
    part.table = table_of_shard(destinations.begin()->first);
    const auto relayout = [&, &wanted = destinations] { return move_shards(part.table, wanted); };
    std::ranges::move(plan_group(part, relayout), std::back_inserter(plan));
  }
  return plan;
}

Plan plan_distribute(const Request& request) {
  if (is_reference_table(request.table)) {
    throw request.refusal(sqlstate::kWrongState)
        .with_detail("It is a reference table.")
        .with_hint("Make it a plain table first, with undistribute_table().");
  }
  if (find_distributed_table(request.table)) {
    throw request.refusal(sqlstate::kWrongState)
        .with_detail("It is already distributed.")
        .with_hint("Change its column or shard count with alter_distributed_table().");
  }
  require_suitable(request, request.table, request.column);
  const std::string column = request.column.value_or("");
  return plan_into(request, column, choose_group(request, column));
}

Plan plan_alter(const Request& request) {
  const DistributedTable now = require_distributed_root(request);
  require_key(request);
  const auto refusal = [&] { return request.refusal(sqlstate::kInvalidParameter); };
  if (!request.column && !request.shard_count && request.colocate == Colocate::as_now) {
    throw refusal()
        .with_detail("The call asks for no change.")
        .with_hint("Give distribution_column, shard_count or colocate_with.");
  }
  if (request.cascade == true) {
    if (request.column || request.colocate != Colocate::as_now) {
      throw refusal()
          .with_detail("Only shard_count can be cascaded to colocated tables.")
          .with_hint("Change distribution_column and colocate_with in a call of their own.");
    }
    return plan_group(request, [&] { return even_placement(*request.shard_count); });
  }
  if (!request.cascade && request.shard_count && request.colocate == Colocate::as_now &&
      has_partners(request.table)) {
    throw refusal()
        .with_detail("It is colocated with other tables.")
        .with_hint(
            "Give cascade_to_colocated => true to change their shard count too, or false "
            "to end the colocation.");
  }
  const std::string column = request.column.value_or(now.distribution_column);
  require_suitable(request, request.table, column);
  return plan_into(request, column, choose_group(request, column));
}

// The distributed tables that a chain of foreign keys between such tables links with this one.
std::vector<Oid> linked_tables(Oid table) {
  return catalog_session().values<Oid>(
      sql("WITH RECURSIVE link AS ("
          "  SELECT pg_partition_root(conrelid)::oid AS a, pg_partition_root(confrelid)::oid AS b"
          "  FROM pg_constraint WHERE contype = 'f' AND conparentid = 0"
          "  AND conrelid IN (SELECT table_name FROM cleave_internal.distributed_table)"
          "  AND confrelid IN (SELECT table_name FROM cleave_internal.distributed_table)),"
          " linked(id) AS (SELECT {}::oid UNION"
          "  SELECT CASE id WHEN a THEN b ELSE a END FROM linked JOIN link ON id IN (a, b))"
          " SELECT id FROM linked ORDER BY id",
          table));
}

Plan plan_undistribute(const Request& request) {
  require_distributed_root(request);
  Plan plan;
  for (const Oid root :
       request.cascade == true ? linked_tables(request.table) : std::vector{request.table}) {
    require_owner(request, root);
    claim_table(root);
    require_idle(request, root);
    require_suitable(request, root, std::nullopt);
    plan_tree(request, root, {std::nullopt, {{Slice{}, kCoordinator}}}, plan);
  }
  return plan;
}

}  // namespace

Plan plan_for(const Request& request) {
  require_owner(request, request.table);
  for (const NodeId node : request.nodes) {
    if (node != kCoordinator) find_node(node);
  }
  if (request.kind == JobKind::move || request.is_for_cluster()) return plan_moves(request);
  if (request.kind == JobKind::split || request.kind == JobKind::merge) {
    return plan_group(request, [&] {
      require_key(request);
      return replace_shards(request);
    });
  }
  claim_table(request.table);
  require_idle(request, request.table);
  if (request.kind == JobKind::distribute) return plan_distribute(request);
  return request.kind == JobKind::alter ? plan_alter(request) : plan_undistribute(request);
}

Plan plan_for_new_partition(const Request& request, Oid parent) {
  require_suitable(request, request.table, request.column);
  return plan_into(request, *request.column, join_group_of(request, parent));
}

}  // namespace cleave::extension
