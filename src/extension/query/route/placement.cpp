#include "extension/query/route/placement.h"

#include "core/base/cached.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"

namespace cleave::extension {
namespace {

std::shared_ptr<const Placement> read_placement(Oid table) {
  std::vector<Shard> shards = shards_of(table);
  const auto is_remote = [](const Shard& shard) {
    return node_of_stub(shard.relation).has_value();
  };
  if (shards.empty() || shards.front().relation == InvalidOid) return nullptr;
  const std::size_t remote = std::ranges::count_if(shards, is_remote);
  std::ranges::sort(shards, {}, &Shard::slice);
  std::vector<Slice> slices(shards.size());
  std::ranges::transform(shards, slices.begin(), &Shard::slice);
  return std::make_shared<const Placement>(
      Placement{std::move(shards), SliceIndex{slices}, remote});
}

std::shared_ptr<const Placement> placement_of(Oid table) {
  static CachedByKey<Oid, std::shared_ptr<const Placement>> known;
  return known.get(catalog_version(), table,
                   [&] { return find_distributed_table(table) ? read_placement(table) : nullptr; });
}

}  // namespace

bool Placement::matches(const Placement& other) const {
  return std::ranges::equal(shards, other.shards, [](const Shard& own, const Shard& others) {
    return own.slice == others.slice && own.node == others.node;
  });
}

std::shared_ptr<const Placement> remote_placement(Oid table) {
  std::shared_ptr<const Placement> placement = placement_of(table);
  return placement && placement->remote_shards == placement->shards.size() ? placement : nullptr;
}

std::shared_ptr<const Placement> local_placement(Oid table) {
  std::shared_ptr<const Placement> placement = placement_of(table);
  return placement && placement->remote_shards == 0 ? placement : nullptr;
}

}  // namespace cleave::extension
