#include "extension/catalog/relations.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {

Oid find_relation(const RangeVar* name) {
  if (name == nullptr) return InvalidOid;
  return pg_call(RangeVarGetRelidExtended, name, NoLock, RVR_MISSING_OK, nullptr, nullptr);
}

Oid find_own_relation(const RangeVar* name) {
  const Oid relation = find_relation(name);
  const bool own = relation != InvalidOid && pg_call(owns_relation, relation);
  return own ? relation : InvalidOid;
}

Oid find_maintained_relation(const RangeVar* name) {
  const Oid relation = find_relation(name);
  const bool may = relation != InvalidOid && pg_call(may_maintain, table_of(relation));
  return may ? relation : InvalidOid;
}

RangeVar* as_relation_name(const List* parts) {
  return pg_call([&] { return makeRangeVarFromNameList(list_copy(parts)); });
}

Oid table_of(Oid relation) {
  const Oid table = pg_call(IndexGetRelation, relation, /*missing_ok=*/true);
  return table != InvalidOid ? table : relation;
}

bool holds_shards(Oid relation) {
  const std::optional<DistributedTable> table = find_distributed_table(relation);
  return table && table->holds_shards;
}

std::vector<Oid> lock_shards(Oid table, LOCKMODE lock) {
  return oids_of(pg_call(find_inheritance_children, table, lock));
}

std::vector<Oid> relations_altered_with(Oid relation) {
  std::vector<Oid> tree = oids_of(pg_call(find_all_inheritors, relation, NoLock, nullptr));
  const FormData_pg_class form = describe(relation);
  if (form.relkind != RELKIND_COMPOSITE_TYPE) return tree;
  for (const Oid typed : catalog_session().values<Oid>(
           sql("SELECT oid FROM pg_class WHERE reloftype = {}", form.reltype))) {
    std::ranges::copy(relations_altered_with(typed), std::back_inserter(tree));
  }
  return tree;
}

Oid clustered_index_of(Oid table) {
  const auto relation = OpenRelation::briefly(table, AccessShareLock);
  for (const Oid index : oids_of(pg_call(RelationGetIndexList, relation.get()))) {
    if (pg_call(get_index_isclustered, index)) return index;
  }
  return InvalidOid;
}

Oid index_on_shard(Oid index, Oid shard) {
  return pg_call(index_get_partition, OpenRelation(shard, AccessShareLock).get(), index);
}

}  // namespace cleave::extension
