#include "extension/catalog/lookup.h"

#include "core/base/cached.h"
#include "extension/catalog/scan.h"

extern "C" {
#include "utils/xid8.h"
}

namespace cleave::extension {
namespace {

// Remembers a function of a relation until the catalog changes.
template <class Value, Value (*read)(Oid)>
Value cached(Oid relation) {
  static CachedByKey<Oid, Value> known;
  if (relation < FirstNormalObjectId) return {};
  return known.get(catalog_version(), relation, [&] { return read(relation); });
}

Shard shard_from(const CatalogRow& row) {
  return {.id = ShardId{DatumGetInt64(*row[0])},
          .table = DatumGetObjectId(*row[1]),
          .relation = DatumGetObjectId(row[2].value_or(InvalidOid)),
          .node = NodeId{DatumGetInt32(*row[3])},
          .slice = {DatumGetUInt32(*row[4]), DatumGetUInt32(*row[5])}};
}

std::optional<DistributedTable> read_distributed_table(Oid table) {
  std::optional<DistributedTable> found;
  scan_catalog(CatalogTable::distributed_table, OidColumnIs{0, table}, [&](const CatalogRow& row) {
    found = {.table = table,
             .distribution_column = row[2] ? NameStr(*DatumGetName(*row[2])) : "",
             .colocation = ColocationId{DatumGetInt32(*row[3])},
             .default_group = DatumGetBool(*row[4]),
             .holds_shards = false};
  });
  if (found) {
    const std::vector<Shard> shards = shards_of(table);
    found->holds_shards = !shards.empty() && shards.front().relation != InvalidOid;
  }
  return found;
}

std::optional<Shard> read_shard(Oid relation) {
  std::optional<Shard> found;
  scan_catalog(CatalogTable::shard, OidColumnIs{2, relation},
               [&](const CatalogRow& row) { found = shard_from(row); });
  return found;
}

std::optional<FullTransactionId> read_horizon(Oid relation) {
  std::optional<FullTransactionId> found;
  scan_catalog(CatalogTable::horizon, OidColumnIs{0, relation},
               [&](const CatalogRow& row) { found = DatumGetFullTransactionId(*row[1]); });
  return found;
}

bool read_is_reference(Oid table) {
  bool found = false;
  scan_catalog(CatalogTable::reference_table, OidColumnIs{0, table},
               [&](const CatalogRow&) { found = true; });
  return found;
}

// All three job tables have the job's id in their second column.
std::optional<JobId> job_in(CatalogTable table, OidColumnIs filter) {
  std::optional<JobId> job;
  scan_catalog(table, filter, [&](const CatalogRow& row) { job = JobId{DatumGetInt64(*row[1])}; });
  return job;
}

std::optional<JobId> read_job(Oid relation) {
  if (const auto job = job_in(CatalogTable::job_table, {0, relation})) return job;
  if (const auto job = job_in(CatalogTable::job_source, {3, relation})) return job;
  return job_in(CatalogTable::job_target, {3, relation});
}

std::optional<NodeId> read_target_node(Oid relation) {
  std::optional<NodeId> node;
  scan_catalog(CatalogTable::job_target, OidColumnIs{3, relation},
               [&](const CatalogRow& row) { node = NodeId{DatumGetInt32(*row[4])}; });
  return node;
}

}  // namespace

std::optional<DistributedTable> find_distributed_table(Oid table) {
  return cached<std::optional<DistributedTable>, read_distributed_table>(table);
}

std::optional<Shard> find_shard(Oid relation) {
  return cached<std::optional<Shard>, read_shard>(relation);
}

std::vector<Shard> shards_of(Oid table) {
  std::vector<Shard> shards;
  scan_catalog(CatalogTable::shard, OidColumnIs{1, table},
               [&](const CatalogRow& row) { shards.push_back(shard_from(row)); });
  std::ranges::sort(shards, {}, &Shard::id);
  return shards;
}

NodeId this_node() {
  static Cached<NodeId> known;
  return known.get(catalog_version(), [] {
    NodeId read = kCoordinator;
    scan_catalog(CatalogTable::membership, std::nullopt,
                 [&](const CatalogRow& row) { read = NodeId{DatumGetInt32(*row[1])}; });
    return read;
  });
}

bool is_reference_table(Oid table) { return cached<bool, read_is_reference>(table); }

std::optional<FullTransactionId> horizon_of(Oid relation) {
  return cached<std::optional<FullTransactionId>, read_horizon>(relation);
}

std::optional<JobId> job_using(Oid relation) {
  return cached<std::optional<JobId>, read_job>(relation);
}

bool is_scratch_relation(Oid relation) { return node_of_target(relation).has_value(); }

std::optional<NodeId> node_of_target(Oid relation) {
  return cached<std::optional<NodeId>, read_target_node>(relation);
}

std::optional<NodeId> node_of_stub(Oid relation) {
  const std::optional<Shard> shard = find_shard(relation);
  const std::optional<NodeId> node = shard ? shard->node : node_of_target(relation);
  if (!node || node == kCoordinator || node == this_node()) return std::nullopt;
  return node;
}

}  // namespace cleave::extension
