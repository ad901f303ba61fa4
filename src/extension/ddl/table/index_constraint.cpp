#include "extension/ddl/table/index_constraint.h"

#include "extension/catalog/relations.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// The server's own analysis of the action, which rejects an index that cannot be a key. It gives
// an AT_AddIndexConstraint, and for a primary key an action that makes each column NOT NULL.
std::vector<AlterTableCmd*> analyze(Oid table, const Constraint* constraint) {
  const AlterTableStmt* analyzed = pg_call([&] {
    AlterTableCmd* action = makeNode(AlterTableCmd);
    action->subtype = AT_AddConstraint;
    action->def = static_cast<Node*>(copyObjectImpl(constraint));
    castNode(Constraint, action->def)->location = -1;
    AlterTableStmt* command = makeNode(AlterTableStmt);
    command->objtype = OBJECT_TABLE;
    command->relation =
        makeRangeVar(get_namespace_name(get_rel_namespace(table)), get_rel_name(table), -1);
    command->cmds = lappend(NIL, action);
    List* before = NIL;
    List* after = NIL;
    return transformAlterTableStmt(table, command, "", &before, &after);
  });
  return nodes_of<AlterTableCmd>(analyzed->cmds);
}

Oid create_constraint(Oid table, Oid index, IndexStmt* key, Oid parent_constraint) {
  const OpenRelation heap(table, NoLock);
  const OpenRelation open_index(index, AccessExclusiveLock);
  return pg_call([&] {
    IndexInfo* info = BuildIndexInfo(open_index.get());
    if (key->primary) index_check_primary_key(heap.get(), info, /*is_alter_table=*/true, key);
    const bits16 flags = INDEX_CONSTR_CREATE_UPDATE_INDEX | INDEX_CONSTR_CREATE_REMOVE_OLD_DEPS |
                         (key->primary ? INDEX_CONSTR_CREATE_MARK_AS_PRIMARY : 0) |
                         (key->deferrable ? INDEX_CONSTR_CREATE_DEFERRABLE : 0) |
                         (key->initdeferred ? INDEX_CONSTR_CREATE_INIT_DEFERRED : 0);
    const ObjectAddress created = index_constraint_create(
        heap.get(), index, parent_constraint, info, get_rel_name(index),
        key->primary ? CONSTRAINT_PRIMARY : CONSTRAINT_UNIQUE, flags, false, false);
    CommandCounterIncrement();
    return created.objectId;
  });
}

}  // namespace

std::vector<Constraint*> take_index_constraints(AlterTableStmt* command, Oid table) {
  std::vector<Constraint*> taken;
  for (AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype != AT_AddConstraint || !IsA(action->def, Constraint)) continue;
    auto* constraint = castNode(Constraint, action->def);
    if (constraint->indexname == nullptr) continue;
    taken.push_back(constraint);
    command->cmds = pg_call(list_delete_ptr, command->cmds, action);
    for (AlterTableCmd* implied : analyze(table, constraint)) {
      if (only_sets_not_null(implied)) command->cmds = pg_call(lappend, command->cmds, implied);
    }
  }
  return taken;
}

void add_constraint_using_index(Oid table, const Constraint* constraint) {
  const std::vector<AlterTableCmd*> actions = analyze(table, constraint);
  auto* key = castNode(IndexStmt, (*std::ranges::find_if_not(actions, only_sets_not_null))->def);
  const Oid index = key->indexOid;
  if (key->idxname != nullptr && key->idxname != relation_name(index)) {
    run_ddl(sql("ALTER INDEX {} RENAME TO {}", qualified_name(index), Identifier{key->idxname}));
  }
  const Oid parent = create_constraint(table, index, key, InvalidOid);
  for (const Oid shard : lock_shards(table, AccessExclusiveLock)) {
    create_constraint(shard, index_on_shard(index, shard), key, parent);
  }
}

}  // namespace cleave::extension
