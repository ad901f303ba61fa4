#include "extension/capture/decode/dropped_catalog.h"

#include "extension/pg/scope.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_partitioned_table.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

bool ends_in_shard_id(std::string_view name) {
  constexpr std::size_t kFewestDigits = 6;
  const std::size_t before = name.find_last_not_of("0123456789");
  return before != std::string_view::npos && name[before] == '_' &&
         name.size() - before > kFewestDigits;
}

bool is_hash_partitioned(Oid table) {
  HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
  if (row == nullptr) return false;
  const char strategy = reinterpret_cast<Form_pg_partitioned_table>(GETSTRUCT(row))->partstrat;
  ReleaseSysCache(row);
  return strategy == PARTITION_STRATEGY_HASH;
}

}  // namespace

bool catalog_dropped_since() {
  const OpenRelation schemas(NamespaceRelationId, AccessShareLock);
  return pg_call([&] {
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_namespace_oid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(get_namespace_oid("cleave_internal", false)));
    SysScanDesc rows =
        systable_beginscan(schemas.get(), NamespaceOidIndexId, true,
                           GetNonHistoricCatalogSnapshot(NamespaceRelationId), 1, &key);
    const bool dropped = systable_getnext(rows) == nullptr;
    systable_endscan(rows);
    return dropped;
  });
}

std::optional<Oid> table_of_apparent_shard(Relation relation) {
  if (!relation->rd_rel->relispartition || !ends_in_shard_id(RelationGetRelationName(relation))) {
    return std::nullopt;
  }
  const Oid table = pg_call(get_partition_parent, RelationGetRelid(relation), true);
  return pg_call(is_hash_partitioned, table) ? std::optional{table} : std::nullopt;
}

}  // namespace cleave::extension
