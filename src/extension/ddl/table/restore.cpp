#include "extension/ddl/table/restore.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

bool has_skipped_shard = false;

bool is_named_as_in_dumps(const RangeVar* name) {
  return name->schemaname != nullptr && !name->inh;
}

const AlterTableCmd* only_action(const AlterTableStmt* command) {
  return list_length(command->cmds) == 1 ? linitial_node(AlterTableCmd, command->cmds) : nullptr;
}

// Horizons are not dumped, so a table that has one was distributed or reshaped here. A parallel
// restore may have loaded the rows of its shards into the catalog, and not yet its own.
bool came_from_dump(Oid table) {
  return !horizon_of(table) && this_node() == kCoordinator && !versions_differ();
}

bool take_step(Oid table, const std::string& step) {
  if (!came_from_dump(table)) return false;
  const InternalWrites internal;
  return !catalog_session()
              .query(sql("UPDATE cleave_internal.distributed_table"
                         " SET awaited = array_remove(awaited, {}) WHERE table_name = {}"
                         " AND {} = ANY (awaited) RETURNING true",
                         Text{step}, table, Text{step}))
              .empty();
}

// InvalidOid unless the action is REPLICA IDENTITY USING INDEX.
Oid identity_index(const AlterTableCmd* action, Oid relation) {
  const char* name = castNode(ReplicaIdentityStmt, action->def)->name;
  return name == nullptr ? InvalidOid
                         : pg_call(get_relname_relid, name, describe(relation).relnamespace);
}

}  // namespace

bool came_from_dump_without_list(Oid table) {
  if (!came_from_dump(table)) return false;
  const InternalWrites internal;
  return catalog_session().value<bool>(
      sql("SELECT EXISTS (SELECT FROM cleave_internal.distributed_table"
          " WHERE table_name = {} AND awaited IS NULL)",
          table));
}

bool take_awaited(const IndexStmt* command, Oid table) {
  return is_named_as_in_dumps(command->relation) && command->idxname != nullptr &&
         take_step(table, fmt::format("index {}", command->idxname));
}

bool take_awaited(const AlterTableStmt* command, Oid table) {
  const AlterTableCmd* action = only_action(command);
  if (action == nullptr || command->relation->schemaname == nullptr) return false;
  if (action->subtype == AT_EnableRowSecurity) return take_step(table, "row security");
  if (!is_named_as_in_dumps(command->relation)) return false;
  if (action->subtype == AT_ReplicaIdentity) {
    // The index has just been declared, and has no parts yet.
    const Oid index = identity_index(action, table);
    return came_from_dump(table) && table_of(index) == table && index != table &&
           !pg_call(get_index_isvalid, index);
  }
  if (action->subtype != AT_AddConstraint || !IsA(action->def, Constraint)) return false;
  const auto* key = castNode(Constraint, action->def);
  return (key->contype == CONSTR_PRIMARY || key->contype == CONSTR_UNIQUE) &&
         key->conname != nullptr && take_step(table, fmt::format("index {}", key->conname));
}

bool restores_identity(const AlterTableCmd* action, Oid shard) {
  const Oid table = find_shard(shard).value().table;
  const Oid index = identity_index(action, shard);
  if (index != InvalidOid && came_from_dump_without_list(table) &&
      catalog_session().value<bool>(
          sql("SELECT EXISTS (SELECT FROM pg_index a JOIN pg_index b USING (indrelid, indkey)"
              " WHERE a.indexrelid = {} AND b.indisreplident)",
              index))) {
    return true;
  }
  return index != InvalidOid && came_from_dump(table) &&
         describe(shard).relreplident != REPLICA_IDENTITY_INDEX &&
         !describe(index).relispartition &&
         catalog_session().value<bool>(
             sql("SELECT NOT EXISTS (SELECT FROM cleave_internal.distributed_table"
                 "  WHERE table_name = {} AND cardinality(awaited) = 0)"
                 " OR EXISTS (SELECT FROM pg_index WHERE indrelid = {} AND NOT indisvalid)",
                 table, table));
}

bool skip_if_cleaning(const DropStmt* command) {
  if (command->removeType != OBJECT_TABLE || command->behavior == DROP_CASCADE ||
      list_length(command->objects) != 1) {
    return false;
  }
  const RangeVar* name = as_relation_name(linitial_node(List, command->objects));
  const std::optional<Shard> shard = find_shard(find_own_relation(name));
  if (name->schemaname == nullptr || !shard || this_node() != kCoordinator) return false;
  report(NOTICE,
         fmt::format("shard \"{}\" is dropped only with its table, skipping", name->relname),
         fmt::format("It holds a share of the rows of \"{}\".", relation_name(shard->table)));
  return has_skipped_shard = true;
}

bool skip_if_cleaning(const AlterTableStmt* command) {
  const AlterTableCmd* action = only_action(command);
  if (action == nullptr || action->subtype != AT_DropConstraint ||
      !is_named_as_in_dumps(command->relation) || this_node() != kCoordinator) {
    return false;
  }
  const Oid relation = find_own_relation(command->relation);
  if (!find_shard(relation)) return false;
  const Oid key = pg_call(get_relation_constraint_oid, relation, action->name, true);
  const bool is_gone = key == InvalidOid && action->missing_ok;
  if (!is_gone && !pg_call([&] { return get_rel_relispartition(get_constraint_index(key)); })) {
    return false;
  }
  report(NOTICE, fmt::format("constraint \"{}\" of a shard is dropped only with its table's, "
                             "skipping",
                             action->name));
  return true;
}

bool has_been_cleaning() { return has_skipped_shard; }

CLEAVE_FUNCTION(cleave_is_own_work) { return BoolGetDatum(is_cleaves_own_work()); }

}  // namespace cleave::extension
