#include "server/ddl/drop.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/statement.h"
#include "server/catalog/lookup.h"
#include "server/catalog/relations.h"
#include "server/catalog/scan.h"
#include "server/catalog/statement_source.h"
#include "server/ddl/drop_extension.h"

extern "C" {
#include "catalog/partition.h"
#include "utils/lsyscache.h"
}

namespace cleave::server {
namespace {

// A shard shares its table's schema and owner, so only DROP TABLE can drop it alone.
void refuse_to_drop_shards_alone(const List* names) {
  std::set<Oid> dropped;
  for (const List* name : nodes_of<List>(names)) {
    dropped.insert(find_own_relation(as_relation_name(name)));
  }
  for (const Oid relation : dropped) {
    const std::optional<Shard> shard = find_shard(relation);
    if (!shard) continue;
    const std::vector<Oid> ancestors = oids_of(pg_call(get_partition_ancestors, relation));
    if (std::ranges::any_of(ancestors, [&](Oid table) { return dropped.contains(table); }))
      continue;
    throw Error(sqlstate::kDependentObjects, "cannot drop shard \"{}\"", relation_name(relation))
        .with_detail("It holds a share of the rows of \"{}\".", relation_name(shard->table))
        .with_hint("Drop the table, or use cleave.merge_shards() to have fewer shards.");
  }
}

}  // namespace

void before_relation_is_dropped(Oid relation) {
  const char kind = pg_call(get_rel_relkind, relation);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) return;
  if (pg_call(get_rel_persistence, relation) == RELPERSISTENCE_TEMP) return;
  if (is_catalog_relation(relation)) return;
  if (find_shard(relation)) delete_from_catalog(CatalogTable::shard, {2, relation});
  if (find_distributed_table(relation)) {
    delete_from_catalog(CatalogTable::shard, {1, relation});
    delete_from_catalog(CatalogTable::distributed_table, {0, relation});
  }
  if (is_reference_table(relation))
    delete_from_catalog(CatalogTable::reference_table, {0, relation});
  if (horizon_of(relation)) delete_from_catalog(CatalogTable::horizon, {0, relation});
}

void run_drop(Statement& statement) {
  const auto* command = statement.tree<DropStmt>();
  if (command->concurrent) return run_drop_index_concurrently(statement);
  // pg_restore --clean drops each shard, and then the table.
  if (command->removeType == OBJECT_TABLE && !is_dump_script()) {
    refuse_to_drop_shards_alone(command->objects);
  }
  if (command->removeType == OBJECT_EXTENSION && pg_call(superuser)) {
    for (const String* name : nodes_of<String>(command->objects)) {
      if (strcmp(name->sval, "cleave") == 0) prepare_to_drop_extension();
    }
  }
  statement.run();
}

}  // namespace cleave::server
