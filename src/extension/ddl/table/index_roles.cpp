#include "extension/ddl/table/index_roles.h"

#include "extension/catalog/relations.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {

IndexRoles::IndexRoles(const AlterTableStmt* command, Oid relation) {
  const auto has = [&](AlterTableType type) {
    return std::ranges::count(nodes_of<AlterTableCmd>(command->cmds), type,
                              &AlterTableCmd::subtype) != 0;
  };
  if (relation == InvalidOid || !has(AT_AlterColumnType)) return;
  for (const Oid table : relations_altered_with(relation)) {
    if (!holds_shards(table)) continue;
    for (const Row& row : catalog_session().query(sql(
             "SELECT indrelid, whole.relname, is_identity FROM pg_index own"
             " JOIN pg_inherits ON inhrelid = indexrelid"
             " JOIN pg_class whole ON whole.oid = inhparent,"
             " LATERAL (VALUES (true, indisreplident AND {}), (false, indisclustered AND {}))"
             "   role(is_identity, holds)"
             " WHERE holds AND inhparent IN (SELECT indexrelid FROM pg_index WHERE indrelid = {})",
             !has(AT_ReplicaIdentity), !has(AT_ClusterOn) && !has(AT_DropCluster), table))) {
      roles_.push_back({table, row.get<Oid>(0), row.get<std::string>(1), row.get<bool>(2)});
    }
  }
}

void IndexRoles::restore() const {
  if (!roles_.empty()) pg_call(CommandCounterIncrement);
  for (const Role& role : roles_) {
    const Oid index =
        pg_call(get_relname_relid, role.index.c_str(), describe(role.table).relnamespace);
    if (index == InvalidOid) continue;
    run_ddl(sql("ALTER TABLE {} {} {}", qualified_name(role.shard),
                role.is_identity ? sql("REPLICA IDENTITY USING INDEX") : sql("CLUSTER ON"),
                Identifier{relation_name(index_on_shard(index, role.shard))}));
  }
}

}  // namespace cleave::extension
