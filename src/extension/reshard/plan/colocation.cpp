#include "extension/reshard/plan/colocation.h"

#include "core/shard/layout.h"
#include "extension/catalog/lookup.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/record/claims.h"

extern "C" {
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// What decides a value's hash.
struct KeyType {
  Oid type = InvalidOid;
  Oid collation = InvalidOid;

  bool operator==(const KeyType&) const = default;
};

KeyType key_type(Oid table, const std::string& column) {
  KeyType key;
  pg_call([&] {
    std::int32_t modifier = 0;
    get_atttypetypmodcoll(table, get_attnum(table, column.c_str()), &key.type, &modifier,
                          &key.collation);
    key.type = getBaseType(key.type);
  });
  // Deterministic collations all hash the bytes.
  if (key.collation != InvalidOid && pg_call(get_collation_isdeterministic, key.collation)) {
    key.collation = InvalidOid;
  }
  return key;
}

std::string name_of(KeyType key) {
  std::string type = pg_call(format_type_be, key.type);
  if (key.collation == InvalidOid) return type;
  return fmt::format("{} COLLATE \"{}\"", type, pg_call(get_collation_name, key.collation));
}

// A restore can set the sequence back.
Group new_group(bool is_default, Layout layout) {
  std::vector<ColocationId> unused;
  while (unused.empty()) {
    unused = catalog_session().values<ColocationId>(
        sql("SELECT id FROM nextval('cleave_internal.colocation_id_seq') id WHERE NOT EXISTS ("
            " SELECT FROM cleave_internal.distributed_table WHERE colocation_id = id UNION ALL"
            " SELECT FROM cleave_internal.job_table WHERE colocation_id = id)"));
  }
  return {unused.front(), is_default, std::move(layout)};
}

// Counts tables that a job is still distributing, so that two submitted together end up together.
std::vector<Row> default_candidates(const Request& request, int shard_count) {
  return catalog_session().query(sql(
      "SELECT m.table_name::oid, distribution_column, colocation_id"
      " FROM (SELECT table_name, distribution_column, colocation_id, default_group"
      "       FROM cleave_internal.distributed_table UNION ALL"
      "       SELECT table_name, distribution_column, colocation_id, default_group"
      "       FROM cleave_internal.job_table) m JOIN pg_class c ON c.oid = m.table_name"
      " WHERE default_group AND relowner = {} AND NOT relispartition AND c.oid <> {}"
      " AND NOT EXISTS (SELECT FROM cleave_internal.job_source"
      "                 WHERE table_name = m.table_name AND shard_id IS NOT NULL)"
      " AND (SELECT count(*) = {} AND min(modulus) = max(modulus) FROM ("
      "      SELECT modulus FROM cleave_internal.shard WHERE table_name = m.table_name UNION ALL"
      "      SELECT modulus FROM cleave_internal.job_target WHERE table_name = m.table_name) s)"
      " ORDER BY colocation_id DESC",
      relation_owner(request.table), request.table, shard_count));
}

Layout coming_layout_of(Oid table) {
  const std::optional<JobId> job = job_using(table);
  if (!job) return layout_of(table);
  Layout layout;
  for (const std::shared_ptr<const Plan> plan = plan_of(*job); const PlannedTable& each : *plan) {
    if (each.table != table) continue;
    for (const Target& target : each.targets) layout.push_back({target.slice, target.node});
  }
  std::ranges::sort(layout);
  return layout;
}

Group default_group(const Request& request, KeyType key, int shard_count) {
  Layout layout = even_placement(shard_count);
  std::set<ColocationId> held;
  // The search is repeated under a group's lock, because a job may have claimed it meanwhile.
  while (true) {
    const std::vector<Row> candidates = default_candidates(request, shard_count);
    const auto match = std::ranges::find_if(candidates, [&](const Row& row) {
      return key_type(row.get<Oid>(0), row.get<std::string>(1)) == key;
    });
    if (match == candidates.end()) return new_group(true, std::move(layout));
    const auto group = match->get<ColocationId>(2);
    if (!held.insert(group).second) return {group, true, coming_layout_of(match->get<Oid>(0))};
    claim_to_join(group);
  }
}

Group partners_group(const Request& request, const std::string& column) {
  const std::optional<DistributedTable> partner = find_distributed_table(request.partner);
  const std::string name = relation_name(request.partner);
  require_idle(request, request.partner);
  if (!partner) {
    throw request.refusal(sqlstate::kInvalidParameter)
        .with_detail("colocate_with names \"{}\", which is not distributed.", name)
        .with_hint("Distribute \"{}\" first, or give colocate_with => 'none'.", name);
  }
  if (column.empty() || partner->distribution_column.empty()) {
    throw request.refusal(sqlstate::kInvalidParameter)
        .with_detail("A randomly distributed table has no key by which to colocate rows.")
        .with_hint("Leave out colocate_with.");
  }
  const KeyType ours = key_type(request.table, column);
  const KeyType theirs = key_type(request.partner, partner->distribution_column);
  if (ours != theirs) {
    throw request.refusal(sqlstate::kDatatypeMismatch)
        .with_detail("Column \"{}\" has type {}, and \"{}\" is distributed by \"{}\" of type {}.",
                     column, name_of(ours), name, partner->distribution_column, name_of(theirs))
        .with_hint("Give the columns the same type, or give colocate_with => 'none'.");
  }
  Group group = join_group_of(request, request.partner);
  if (request.shard_count && std::ssize(group.layout) != *request.shard_count) {
    throw request.refusal(sqlstate::kInvalidParameter)
        .with_detail("shard_count is {}, and \"{}\" has {} shards.", *request.shard_count, name,
                     group.layout.size())
        .with_hint("Leave out shard_count, or give colocate_with => 'none'.");
  }
  return group;
}

std::vector<Oid> roots_in(ColocationId group) {
  return catalog_session().values<Oid>(sql(
      "SELECT c.oid FROM cleave_internal.distributed_table JOIN pg_class c ON c.oid = table_name"
      " WHERE colocation_id = {} AND NOT relispartition ORDER BY 1",
      group));
}

}  // namespace

Layout layout_of(Oid table) {
  Layout layout;
  for (const Shard& shard : shards_of(table)) layout.push_back({shard.slice, shard.node});
  std::ranges::sort(layout);
  return layout;
}

std::vector<NodeId> spread_over_workers(std::size_t count) {
  std::vector<ClusterNode> workers = worker_nodes();
  std::erase_if(workers, [](const ClusterNode& node) { return node.weight <= 0; });
  std::vector<NodeId> nodes(count, kCoordinator);
  std::map<NodeId, int> given;
  for (std::size_t at = 0; at < count && !workers.empty(); ++at) {
    nodes[at] = std::ranges::min(workers, {}, [&](const ClusterNode& node) {
                  return (given[node.id] + 0.5) / node.weight;
                }).id;
    ++given[nodes[at]];
  }
  return nodes;
}

Layout even_placement(int shard_count) {
  Layout layout;
  const std::vector<Slice> slices = even_layout(shard_count);
  const std::vector<NodeId> nodes = spread_over_workers(slices.size());
  for (const Slice slice : slices) layout.push_back({slice, nodes[slice.remainder]});
  return layout;
}

Group choose_group(const Request& request, const std::string& column) {
  if (request.colocate == Colocate::with_table) return partners_group(request, column);
  if (column.empty()) {
    return new_group(false,
                     even_placement(request.shard_count.value_or(request.default_shard_count)));
  }

  const KeyType key = key_type(request.table, column);
  const std::optional<DistributedTable> now = find_distributed_table(request.table);
  const Layout present = layout_of(request.table);
  const int shard_count =
      request.shard_count.value_or(now ? std::ssize(present) : request.default_shard_count);
  if (request.colocate == Colocate::by_default) return default_group(request, key, shard_count);

  const bool is_even = now && present.front().slice.modulus == present.back().slice.modulus;
  const bool stays =
      now && (!request.shard_count || (is_even && shard_count == std::ssize(present)));
  Layout layout = stays ? present : even_placement(shard_count);
  if (request.colocate == Colocate::with_none) return new_group(false, std::move(layout));
  if (layout == present && key == key_type(request.table, now->distribution_column)) {
    return join_group_of(request, request.table);
  }
  return new_group(now->default_group, std::move(layout));
}

Group join_group_of(const Request& request, Oid table) {
  const ColocationId group = find_distributed_table(table).value().colocation;
  claim_to_join(group);
  require_idle(request, table);
  const std::optional<DistributedTable> now = find_distributed_table(table);
  if (!now || now->colocation != group) {
    throw request.refusal(sqlstate::kSerializationFailure)
        .with_detail("\"{}\" was reshaped at the same time.", relation_name(table))
        .with_hint("Try again.");
  }
  return {group, now->default_group, layout_of(table)};
}

std::vector<Oid> claim_group(const Request& request, ColocationId group) {
  claim_to_reshape(group);
  for (const Oid joining : catalog_session().values<Oid>(
           sql("SELECT table_name::oid FROM cleave_internal.job_table WHERE colocation_id = {}",
               group))) {
    require_idle(request, joining);
  }
  std::vector<Oid> roots = roots_in(group);
  for (const Oid root : roots) {
    require_owner(request, root);
    claim_table(root);
    require_idle(request, root);
  }
  return roots;
}

bool has_partners(Oid table) {
  return roots_in(find_distributed_table(table).value().colocation).size() > 1;
}

}  // namespace cleave::extension
