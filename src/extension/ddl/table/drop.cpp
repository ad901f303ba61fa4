#include "extension/ddl/table/drop.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/ddl/table/drop_extension.h"
#include "extension/ddl/table/hooks.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace cleave::extension {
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
  if (command->removeType == OBJECT_EXTENSION && pg_call(superuser)) {
    for (const String* name : nodes_of<String>(command->objects)) {
      if (strcmp(name->sval, "cleave") == 0) prepare_to_drop_extension();
    }
  }
  statement.run();
}

}  // namespace cleave::extension
