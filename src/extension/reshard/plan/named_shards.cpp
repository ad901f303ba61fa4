#include "extension/reshard/plan/named_shards.h"

#include "core/shard/layout.h"
#include "extension/catalog/lookup.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"

namespace cleave::extension {

Oid table_of_shard(ShardId shard) {
  for (const Oid table : catalog_session().values<Oid>(
           sql("SELECT table_name::oid FROM cleave_internal.shard WHERE shard_id = {}", shard))) {
    return table;
  }
  throw Error(sqlstate::kUndefinedObject, "shard {} does not exist", shard.value())
      .with_hint("The view cleave.shards lists the shards.");
}

Layout replace_shards(const Request& request) {
  std::vector<Slice> all;
  std::vector<Slice> chosen;
  Layout layout;
  const std::set<ShardId> named(request.shards.begin(), request.shards.end());
  NodeId node;
  for (const Shard& shard : shards_of(request.table)) {
    all.push_back(shard.slice);
    if (!named.contains(shard.id)) {
      layout.push_back({shard.slice, shard.node});
      continue;
    }
    if (chosen.empty()) node = shard.node;
    chosen.push_back(shard.slice);
  }
  for (std::size_t at = 0; chosen.size() != named.size(); ++at) {
    if (const Oid table = table_of_shard(request.shards.at(at)); table != request.table) {
      throw request.refusal(sqlstate::kInvalidParameter)
          .with_detail("Shard {} belongs to \"{}\".", request.shards[at].value(),
                       relation_name(table))
          .with_hint("Name shards of one table. Those of colocated tables are merged with them.");
    }
  }
  const std::vector<Slice> slices = request.kind == JobKind::split
                                        ? split_slice(all, chosen.front(), request.parts)
                                        : std::vector{merge_slices(all, chosen)};
  std::vector<NodeId> nodes = request.nodes;
  if (nodes.empty()) {
    const bool stays = node != kCoordinator && find_node(node).weight > 0;
    nodes = stays ? std::vector(slices.size(), node) : spread_over_workers(slices.size());
  }
  for (std::size_t at = 0; at < slices.size(); ++at) layout.push_back({slices[at], nodes.at(at)});
  return layout;
}

Layout move_shards(Oid table, const std::map<ShardId, NodeId>& destinations) {
  std::map<Slice, NodeId> nodes;
  for (const auto& [shard, node] : destinations) {
    const std::vector<Shard> shards = shards_of(table_of_shard(shard));
    nodes[std::ranges::find(shards, shard, &Shard::id)->slice] = node;
  }
  Layout layout = layout_of(table);
  for (PlacedSlice& placement : layout)
    placement.node = nodes.try_emplace(placement.slice, placement.node).first->second;
  return layout;
}

}  // namespace cleave::extension
