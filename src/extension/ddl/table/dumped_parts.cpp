#include "extension/ddl/table/dumped_parts.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/ddl/table/job_guard.h"
#include "extension/ddl/table/restore.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_constraint.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// Locks the relation if it is a shard of such a table.
bool lock_restored_shard(Oid relation, LOCKMODE mode) {
  const std::optional<Shard> shard = find_shard(relation);
  if (!shard || !came_from_dump_without_list(shard->table)) return false;
  // A parallel restore may be indexing the table, and then goes on to a stronger lock.
  pg_call(LockRelationOid, shard->table, RowExclusiveLock);
  refuse_during_job(shard->table);
  pg_call(LockRelationOid, relation, mode);
  return came_from_dump_without_list(shard->table);
}

void rename_part(Oid part, const char* name) {
  const InternalWrites internal;
  pg_call(RenameRelationInternal, part, name, /*is_internal=*/true, /*is_index=*/true);
  pg_call(CommandCounterIncrement);
}

void free_name(Oid shard, const char* name) {
  const Oid schema = describe(shard).relnamespace;
  const Oid part = pg_call(get_relname_relid, name, schema);
  if (part == InvalidOid || part == shard || table_of(part) != shard ||
      !describe(part).relispartition)
    return;
  rename_part(part, pg_call(ChooseRelationName, name, nullptr, "part", schema, true));
}

// A shard cannot have two primary keys even for a moment, so the one that it has is renamed.
bool adopt_primary_key(Oid shard, const Constraint* key) {
  std::vector<Text> columns;
  for (const String* column : nodes_of<String>(key->keys)) columns.push_back({column->sval});
  const Rows same = catalog_session().query(
      sql("SELECT conindid, conname FROM pg_constraint WHERE conrelid = {} AND contype = 'p' AND "
          "conparentid <> 0"
          " AND ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k (attnum, place)"
          "  JOIN pg_attribute USING (attnum) WHERE attrelid = conrelid ORDER BY place) = "
          "ARRAY[{}]::text[]",
          shard, columns));
  if (same.empty()) return false;
  if (same.front().get<std::string>(1) != key->conname) {
    free_name(shard, key->conname);
    rename_part(same.front().get<Oid>(0), key->conname);
  }
  return true;
}

// The statement then attaches the other, or fails and so undoes this.
void drop_part_in_favour_of(Oid index, Oid other) {
  const Oid shard = table_of(other);
  if (shard == other || table_of(index) == index ||
      !lock_restored_shard(shard, AccessExclusiveLock))
    return;
  const Oid part = index_on_shard(index, shard);
  if (part == InvalidOid || part == other || !pg_call(get_index_isvalid, other) ||
      pg_call(get_index_isreplident, part)) {
    return;
  }
  const InternalWrites internal;
  const Oid key = pg_call(get_index_constraint, part);
  pg_call(IndexSetParentIndex, OpenRelation(part, AccessExclusiveLock).get(), InvalidOid);
  if (key != InvalidOid) pg_call(ConstraintSetParentConstraint, key, InvalidOid, InvalidOid);
  pg_call(CommandCounterIncrement);
  const ObjectAddress doomed = key != InvalidOid ? ObjectAddress{ConstraintRelationId, key, 0}
                                                 : ObjectAddress{RelationRelationId, part, 0};
  pg_call(performDeletion, &doomed, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
  pg_call(CommandCounterIncrement);
}

bool make_way(const AlterTableStmt* command) {
  if (list_length(command->cmds) != 1 || command->relation->schemaname == nullptr) return false;
  const AlterTableCmd* action = linitial_node(AlterTableCmd, command->cmds);
  if (action->subtype == AT_AttachPartition && command->objtype == OBJECT_INDEX) {
    const Oid index = find_own_relation(command->relation);
    const Oid other = find_own_relation(castNode(PartitionCmd, action->def)->name);
    if (index != InvalidOid && other != InvalidOid) drop_part_in_favour_of(index, other);
  }
  if (action->subtype != AT_AddConstraint || !IsA(action->def, Constraint)) return false;
  const auto* key = castNode(Constraint, action->def);
  if ((key->contype != CONSTR_PRIMARY && key->contype != CONSTR_UNIQUE) || key->conname == nullptr)
    return false;
  const Oid shard = find_own_relation(command->relation);
  if (!lock_restored_shard(shard, AccessExclusiveLock)) return false;
  if (key->contype == CONSTR_PRIMARY && adopt_primary_key(shard, key)) return true;
  free_name(shard, key->conname);
  return false;
}

}  // namespace

bool make_way_for_dumped_part(const Node* tree) {
  if (IsA(tree, AlterTableStmt)) return make_way(castNode(AlterTableStmt, tree));
  if (!IsA(tree, IndexStmt)) return false;
  const auto* command = castNode(IndexStmt, tree);
  if (command->idxname == nullptr || command->relation->schemaname == nullptr ||
      command->concurrent || command->if_not_exists) {
    return false;
  }
  const Oid shard = find_own_relation(command->relation);
  if (lock_restored_shard(shard, ShareLock)) free_name(shard, command->idxname);
  return false;
}

}  // namespace cleave::extension
