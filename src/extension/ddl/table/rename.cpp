// A new name for the distribution column, or a new schema for the table.

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/layout_guard.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/statement.h"

extern "C" {
#include "access/xact.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// The rename has reached partitions and typed tables too: all that have lost their column.
void record_new_name(const std::string& old_name, const std::string& new_name) {
  const InternalWrites internal;
  catalog_session().execute(sql(
      "UPDATE cleave_internal.distributed_table SET distribution_column = {}"
      " WHERE distribution_column = {} AND NOT EXISTS ("
      "   SELECT FROM pg_attribute WHERE attrelid = table_name AND attname = distribution_column)",
      Text{new_name}, Text{old_name}));
}

}  // namespace

void run_rename(Statement& statement) {
  const auto* command = statement.tree<RenameStmt>();
  const ObjectType kind = command->renameType;
  if (kind != OBJECT_COLUMN && kind != OBJECT_ATTRIBUTE && kind != OBJECT_TABCONSTRAINT) {
    return statement.run();
  }
  if (holds_shards(find_relation(command->relation))) {
    statement.edit<RenameStmt>()->relation->inh = true;
  }
  statement.run();
  if (kind == OBJECT_TABCONSTRAINT) return;
  const Oid relation = find_relation(command->relation);
  if (find_distributed_table(relation) ||
      pg_call(get_rel_relkind, relation) == RELKIND_COMPOSITE_TYPE) {
    pg_call(CommandCounterIncrement);
    record_new_name(command->subname, command->newname);
  }
}

void run_set_schema(Statement& statement) {
  const auto* command = statement.tree<AlterObjectSchemaStmt>();
  if (command->objectType != OBJECT_TABLE) return statement.run();
  const Oid table = find_own_relation(command->relation);
  refuse_to_move_shard(table);
  statement.run();
  if (!holds_shards(table)) return;
  pg_call(CommandCounterIncrement);
  const Identifier schema{qualified_name(table).schema};
  for (const Oid shard : lock_shards(table, AccessExclusiveLock)) {
    run_ddl(sql("ALTER TABLE {} SET SCHEMA {}", qualified_name(shard), schema));
  }
}

}  // namespace cleave::extension
