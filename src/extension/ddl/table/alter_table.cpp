// The server applies some ALTER TABLE actions to a partitioned table without its partitions, and
// refuses others. On a distributed table both kinds reach the shards.

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/ddl/carry/migration.h"
#include "extension/ddl/table/early_refusal.h"
#include "extension/ddl/table/event_triggers.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/index_constraint.h"
#include "extension/ddl/table/index_roles.h"
#include "extension/ddl/table/layout_guard.h"
#include "extension/ddl/table/own_names.h"
#include "extension/ddl/table/partition.h"
#include "extension/ddl/table/restore.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/statement.h"

extern "C" {
#include "access/xact.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

enum class Reach : std::uint8_t { as_the_server_has_it, table_and_shards, shards_only, nothing };

Reach reach_of(const AlterTableCmd* action) {
  switch (action->subtype) {
    case AT_ChangeOwner:
    case AT_SetTableSpace:
    case AT_SetCompression:
    case AT_SetOptions:
    case AT_ResetOptions:
    case AT_ReplicaIdentity:
    case AT_EnableRowSecurity:
    case AT_DisableRowSecurity:
    case AT_ForceRowSecurity:
    case AT_NoForceRowSecurity:
      return Reach::table_and_shards;
    case AT_SetRelOptions:
    case AT_ResetRelOptions:
    case AT_ClusterOn:
    case AT_DropCluster:
      return Reach::shards_only;
    case AT_SetAccessMethod:  // To heap: any other has been refused.
    case AT_SetLogged:
      return Reach::nothing;
    default:
      return Reach::as_the_server_has_it;
  }
}

// Returns the actions for the shards, and leaves in the command those for the table.
List* take_actions_for_shards(AlterTableStmt* command) {
  List* for_shards = NIL;
  for (AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    const Reach reach = reach_of(action);
    if (reach == Reach::table_and_shards || reach == Reach::shards_only) {
      for_shards = pg_call(lappend, for_shards, pg_call(copyObjectImpl, action));
    }
    if (reach == Reach::shards_only || reach == Reach::nothing) {
      command->cmds = pg_call(list_delete_ptr, command->cmds, action);
    }
  }
  return for_shards;
}

List* take_identity(AlterTableStmt* command) {
  List* taken = NIL;
  for (AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype != AT_ReplicaIdentity) continue;
    taken = pg_call(lappend, taken, action);
    command->cmds = pg_call(list_delete_ptr, command->cmds, action);
  }
  return taken;
}

char* name_on_shard(const char* index_name, Oid table, Oid shard) {
  const Oid index = pg_call(get_relname_relid, index_name, pg_call(get_rel_namespace, table));
  const Oid part = index == InvalidOid ? InvalidOid : index_on_shard(index, shard);
  if (part == InvalidOid) {
    throw Error(sqlstate::kUndefinedObject, R"(index "{}" for table "{}" does not exist)",
                index_name, relation_name(table));
  }
  return pg_call(get_rel_name, part);
}

List* translate_for_shard(const List* actions, Oid table, Oid shard) {
  auto* translated = static_cast<List*>(pg_call(copyObjectImpl, actions));
  for (AlterTableCmd* action : nodes_of<AlterTableCmd>(translated)) {
    char** index = nullptr;
    if (action->subtype == AT_ClusterOn) index = &action->name;
    if (action->subtype == AT_ReplicaIdentity) {
      index = &castNode(ReplicaIdentityStmt, action->def)->name;
    }
    if (index != nullptr && *index != nullptr) *index = name_on_shard(*index, table, shard);
  }
  return translated;
}

void alter(Oid relation, List* actions) {
  run_ddl(sql("ALTER TABLE {} SET WITHOUT OIDS", qualified_name(relation)),
          [&](Node* tree) { castNode(AlterTableStmt, tree)->cmds = actions; });
}

void alter_table_and_shards(Statement& statement, Oid table, LOCKMODE lock) {
  auto* command = statement.edit<AlterTableStmt>();
  command->relation->inh = true;
  unqualify_expressions(command, table, statement.text);
  const List* actions = take_actions_for_shards(command);
  const std::vector<Constraint*> adoptions = take_index_constraints(command, table);
  const std::vector<Oid> shards = actions == NIL ? std::vector<Oid>{} : lock_shards(table, lock);
  // An adopted index gets its new name, and its key's columns their NOT NULL, first.
  List* after_adoptions = adoptions.empty() ? NIL : take_identity(command);
  if (command->cmds == NIL) report_as_altered(table);
  statement.run();
  pg_call(CommandCounterIncrement);
  for (const Constraint* constraint : adoptions) add_constraint_using_index(table, constraint);
  if (after_adoptions != NIL) alter(table, after_adoptions);
  for (const Oid shard : shards) alter(shard, translate_for_shard(actions, table, shard));
}

// New shards get their indexes' options from the table's index, which no statement can change.
void copy_index_options(Oid from, Oid to) {
  catalog_session().execute(
      sql("UPDATE pg_class SET reloptions = (SELECT reloptions FROM pg_class WHERE oid = {})"
          " WHERE oid = {}",
          from, to));
}

void alter_index_and_parts(Statement& statement, Oid index, LOCKMODE lock) {
  const List* actions = take_actions_for_shards(statement.edit<AlterTableStmt>());
  if (statement.tree<AlterTableStmt>()->cmds == NIL) report_as_altered(index);
  statement.run();
  if (actions == NIL) return;
  const std::vector<Oid> parts = lock_shards(index, lock);
  for (const Oid part : parts) alter(part, static_cast<List*>(pg_call(copyObjectImpl, actions)));
  if (!parts.empty()) copy_index_options(parts.front(), index);
}

// pg_restore --disable-triggers reaches cleave's catalog too, whose triggers complete the restore.
bool switches_catalog_triggers(const AlterTableStmt* command, Oid relation) {
  if (!is_catalog_relation(relation)) return false;
  return std::ranges::all_of(
      nodes_of<AlterTableCmd>(command->cmds), [](const AlterTableCmd* action) {
        return action->subtype == AT_DisableTrigAll || action->subtype == AT_EnableTrigAll;
      });
}

void refuse(const AlterTableStmt* command, Oid relation) {
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    refuse_to_break_layout(action, relation);
  }
}

}  // namespace

void run_alter_table(Statement& statement) {
  auto* command = statement.tree<AlterTableStmt>();
  refuse(command, find_own_relation(command->relation));
  const LOCKMODE lock = pg_call(AlterTableGetLockLevel, command->cmds);
  const Oid relation = pg_call(AlterTableLookupRelation, command, lock);
  refuse_alter_table(command, relation);
  refuse(command, relation);
  if (switches_catalog_triggers(command, relation)) return;
  const CarriedOver carried_over(command, relation);

  const Oid table = table_of(relation);
  if (Migration* migration = Migration::current();
      migration != nullptr && table != InvalidOid &&
      statement.context != PROCESS_UTILITY_SUBCOMMAND) {
    migration->alters(command, table, statement.text);
  }
  const IndexRoles roles(command, relation);
  if (!holds_shards(table) || (relation == table && take_awaited(command, table))) {
    const RangeVar* attached = partition_attached_by(command);
    statement.run();
    if (attached != nullptr) distribute_like_parent(find_relation(attached));
  } else if (relation == table) {
    alter_table_and_shards(statement, table, lock);
  } else {
    alter_index_and_parts(statement, relation, lock);
  }
  roles.restore();
}

}  // namespace cleave::extension
