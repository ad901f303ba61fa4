#include "extension/ddl/table/node_guard.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/mirror/object.h"
#include "extension/cluster/node/nodes.h"
#include "extension/ddl/table/job_guard.h"
#include "extension/ddl/table/layout_guard.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
}

namespace cleave::extension {
namespace {

bool is_stub_method(const char* method) {
  return strcmp(method != nullptr ? method : default_table_access_method, "cleave_remote") == 0;
}

void refuse_stub_method(const char* method) {
  if (!is_stub_method(method)) return;
  throw Error(sqlstate::kNotSupported, "cannot use access method cleave_remote")
      .with_detail("It stores no rows, and stands for a shard on another node.")
      .with_hint("Use heap, and create_distributed_table() to put rows on workers.");
}

void refuse_on_stub(const RangeVar* name) {
  const Oid table = table_of(find_own_relation(name));
  const std::optional<Shard> shard = find_shard(table);
  if (!shard || !node_of_stub(table)) return;
  throw Error(sqlstate::kWrongObjectType, "cannot change shard \"{}\" by itself",
              relation_name(table))
      .with_detail("It is on {}.", find_node(shard->node).title())
      .with_hint("Alter \"{}\" instead.", relation_name(shard->table));
}

// What no statement that names the relation is reported for, or only too late.
void refuse_directly(const RangeVar* name) {
  refuse_on_stub(name);
  refuse_behind_coordinator(table_of(find_own_relation(name)));
}

void refuse_alter(const AlterTableStmt* command) {
  refuse_directly(command->relation);
  const Oid table = find_own_relation(command->relation);
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype == AT_SetAccessMethod) refuse_stub_method(action->name);
    const bool changes_storage = action->subtype == AT_SetUnLogged || leaves_heap(action);
    if (changes_storage && is_reference_table(table)) {
      throw Error(sqlstate::kNotSupported, "cannot change the storage of reference table \"{}\"",
                  relation_name(table))
          .with_detail("Its copies are logged heap tables.")
          .with_hint("Call undistribute_table() first.");
    }
    if (action->subtype == AT_SetTableSpace && !worker_nodes().empty() &&
        std::ranges::any_of(shards_of(table_of(table)),
                            [](const Shard& shard) { return shard.node != kCoordinator; })) {
      throw Error(sqlstate::kNotSupported, "cannot change the tablespace of \"{}\"",
                  relation_name(table))
          .with_detail("It has shards on workers, which use their database's tablespace.")
          .with_hint("Move the database on the worker with ALTER DATABASE ... SET TABLESPACE.");
    }
  }
}

// Rows that are on their way between nodes carry the label as text.
void refuse_label_rename(const AlterEnumStmt* command) {
  if (command->oldVal == nullptr || tables_in_jobs().empty()) return;
  const Oid type =
      pg_call([&] { return typenameTypeId(nullptr, makeTypeNameFromNameList(command->typeName)); });
  if (!copies_of({TypeRelationId, type}).empty()) refuse_during_job_on_type(type);
}

}  // namespace

void refuse_across_nodes(Statement& statement) {
  // The server derives these from a statement that has been checked.
  if (statement.context == PROCESS_UTILITY_SUBCOMMAND && !IsA(statement.tree<Node>(), CreateStmt)) {
    return;
  }
  switch (nodeTag(statement.tree<Node>())) {
    case T_CreateStmt: {
      const auto* command = statement.tree<CreateStmt>();
      // A partitioned table does not take the default, and passes its own on to its partitions.
      const bool has_method = command->partspec == nullptr || command->accessMethod != nullptr;
      if (!has_method || !is_stub_method(command->accessMethod)) return;
      // A dump makes it the default for a stub, whose rows it brings.
      if (command->accessMethod != nullptr) refuse_stub_method(command->accessMethod);
      statement.edit<CreateStmt>()->accessMethod = pg_call(pstrdup, "heap");
      return;
    }
    case T_CreateTableAsStmt:
      return refuse_stub_method(statement.tree<CreateTableAsStmt>()->into->accessMethod);
    case T_AlterTableStmt:
      return refuse_alter(statement.tree<AlterTableStmt>());
    case T_AlterEnumStmt:
      return refuse_label_rename(statement.tree<AlterEnumStmt>());
    case T_IndexStmt:
      return refuse_directly(statement.tree<IndexStmt>()->relation);
    case T_RenameStmt:
      return refuse_directly(statement.tree<RenameStmt>()->relation);
    case T_GrantStmt: {
      const auto* command = statement.tree<GrantStmt>();
      if (command->objtype != OBJECT_TABLE || command->targtype != ACL_TARGET_OBJECT) return;
      for (const RangeVar* name : nodes_of<RangeVar>(command->objects)) {
        refuse_behind_coordinator(find_relation(name));
      }
      return;
    }
    default:
      return;
  }
}

void refuse_behind_coordinator(Oid relation) {
  if (this_node() == kCoordinator || is_from_coordinator()) return;
  if (!find_shard(relation) && !find_distributed_table(relation) && !is_reference_table(relation)) {
    return;
  }
  throw Error(sqlstate::kWrongObjectType, "cannot change or drop \"{}\" on a worker",
              relation_name(relation))
      .with_detail("The coordinator keeps its definition the same on all nodes.")
      .with_hint("Run the statement on the coordinator.");
}

}  // namespace cleave::extension
