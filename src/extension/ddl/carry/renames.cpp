// A comparison would take a renamed thing for one that was dropped and one that is new.

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/needs.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/cluster/request/command.h"
#include "extension/ddl/carry/migration.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/reshard/record/shard_names.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

struct Misnamed {
  Oid index;
  Sql present;
  std::string wanted;
};

std::vector<Misnamed> misnamed_indexes(Session& session, const QualifiedName& table) {
  std::vector<Misnamed> found;
  for (const Row& row : session.query(
           sql("SELECT part.oid, part.oid::regclass, part.relname, whole.relname, shard_id"
               " FROM cleave_internal.shard JOIN pg_index ON indrelid = relation"
               " JOIN pg_class part ON part.oid = indexrelid"
               " JOIN pg_inherits ON inhrelid = indexrelid"
               " JOIN pg_class whole ON whole.oid = inhparent"
               " WHERE table_name = {}::regclass AND node_id <> 0",
               Text{to_sql(table).text()}))) {
    std::string wanted = name_in_shard(row.get<std::string>(3), row.get<ShardId>(4));
    if (wanted == row.get<std::string>(2)) continue;
    found.push_back({row.get<Oid>(0), Sql::verbatim(row.get<std::string>(1)), std::move(wanted)});
  }
  return found;
}

void rename_part(const RenameStmt* command, Object original, const Replica& copy) {
  NodeSession worker(copy.node());
  const Identifier to{command->newname};
  const auto rename = [&](const char* facet, const Sql& keyword) {
    if (!copy.has(facet_key(facet, command->subname))) return;
    const Sql& target = copy.name().target;
    // ALTER TYPE does not know a domain's constraints.
    const Sql holder = command->renameType == OBJECT_DOMCONSTRAINT
                           ? sql("DOMAIN {}", Sql::verbatim(target.text().substr(strlen("TYPE "))))
                           : target;
    worker.execute(
        sql("ALTER {} RENAME {} {} TO {}", holder, keyword, Identifier{command->subname}, to));
  };
  switch (command->renameType) {
    case OBJECT_COLUMN:
    case OBJECT_ATTRIBUTE:
      return rename("column", copy.is_table() ? sql("COLUMN") : sql("ATTRIBUTE"));
    case OBJECT_TABCONSTRAINT:
    case OBJECT_DOMCONSTRAINT:
      return rename("constraint", sql("CONSTRAINT"));
    case OBJECT_INDEX:
    case OBJECT_TABLE: {
      const char* from = command->relation->relname;
      if (!copy.is_table()) return;
      const QualifiedName index{qualified_name(original.id).schema, from};
      if (worker.value<bool>(sql("SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = {}"
                                 " AND indexrelid = to_regclass({}))",
                                 copy.name().locator, Text{to_sql(index).text()}))) {
        worker.execute(sql("ALTER INDEX {} RENAME TO {}", index, to));
      }
      return;
    }
    default:
      return;
  }
}

// A key that adopts an index keeps it, where a comparison would build another.
void adopt_indexes(const AlterTableStmt* command, const Replica& copy) {
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype != AT_AddConstraint || !IsA(action->def, Constraint)) continue;
    const auto* key = castNode(Constraint, action->def);
    if (key->indexname == nullptr || !copy.has(facet_key("index", key->indexname))) continue;
    // With other actions the order matters, and the comparison gets it right.
    if (list_length(command->cmds) > 1) continue;
    copy.run_as_owner({sql("ALTER {} ADD CONSTRAINT {} {} USING INDEX {} {} {}", copy.name().target,
                           Identifier{key->conname != nullptr ? key->conname : key->indexname},
                           key->contype == CONSTR_PRIMARY ? sql("PRIMARY KEY") : sql("UNIQUE"),
                           Identifier{key->indexname}, key->deferrable ? sql("DEFERRABLE") : Sql{},
                           key->initdeferred ? sql("INITIALLY DEFERRED") : Sql{})});
  }
}

}  // namespace

void align_index_names(Oid table) {
  std::set<NodeId> nodes;
  for (const Shard& shard : shards_of(table)) nodes.insert(shard.node);
  nodes.erase(kCoordinator);
  const QualifiedName name = qualified_name(table);
  for (const Misnamed& each : misnamed_indexes(catalog_session(), name)) {
    pg_call(RenameRelationInternal, each.index, each.wanted.c_str(), true, true);
    pg_call(CommandCounterIncrement);
  }
  for (const NodeId node : nodes) {
    NodeSession worker(node);
    for (const Misnamed& each : misnamed_indexes(worker, name)) {
      worker.execute(sql("ALTER INDEX {} RENAME TO {}", each.present, Identifier{each.wanted}));
    }
  }
}

void Migration::send_renames(const std::set<Object>& originals) const {
  for (const Object original : originals) {
    const auto old_name = [&]() -> const ObjectName& {
      if (known_.contains(original)) return known_.at(original).name;
      throw Error(sqlstate::kSerializationFailure, "a job has just copied {} to a worker",
                  name_of(original).title)
          .with_hint("Run the statement again.");
    };
    const std::vector<Copy> copies = all_copies(original)[original];
    for (const Copy copy : copies) {
      const Replica replica(copy.node, original);
      NodeSession worker(copy.node);
      // A table that had the name before may still have its stand-in there.
      if ((IsA(statement_, RenameStmt) || IsA(statement_, AlterObjectSchemaStmt)) &&
          replica.is_table() && old_name().title != replica.name().title) {
        drop_stand_in(copy.node, original.id);
      }
      if (IsA(statement_, RenameStmt)) {
        const auto* command = castNode(RenameStmt, statement_);
        if (old_name().title == replica.name().title) {
          rename_part(command, original, replica);
        } else {
          worker.execute(
              sql("ALTER {} RENAME TO {}", old_name().target, Identifier{command->newname}));
        }
      } else if (IsA(statement_, AlterObjectSchemaStmt)) {
        const char* schema = castNode(AlterObjectSchemaStmt, statement_)->newschema;
        const Object target{NamespaceRelationId, pg_call(get_namespace_oid, schema, false)};
        if (target.id != PG_CATALOG_NAMESPACE) provide(copy.node, needs_of(original, {target}));
        worker.execute(sql("ALTER {} SET SCHEMA {}", old_name().target, Identifier{schema}));
      } else if (IsA(statement_, AlterEnumStmt)) {
        const auto* command = castNode(AlterEnumStmt, statement_);
        if (command->oldVal == nullptr) continue;
        worker.execute(sql("ALTER {} RENAME VALUE {} TO {}", replica.name().target,
                           Text{command->oldVal}, Text{command->newVal}));
      } else if (IsA(statement_, AlterTableStmt) && replica.is_table()) {
        adopt_indexes(castNode(AlterTableStmt, statement_), replica);
      }
    }
  }
}

}  // namespace cleave::extension
