// Whoever may read a table may read its shards. GRANT and REVOKE lock no table by themselves.

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/job_guard.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/statement.h"
#include "extension/reshard/steps/access.h"

extern "C" {
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// A cutover rewrites the same catalog rows, and copies the grants as they then are.
void put_off_cutover(Oid table) { pg_call(LockRelationOid, table, AccessShareLock); }

// Two transactions that write a shard's grants, as in a parallel restore, would otherwise fail
// with "tuple concurrently updated". No reader or writer of the table takes this lock.
void take_turn(Oid table) {
  pg_call(LockDatabaseObject, RelationRelationId, table, 0, ExclusiveLock);
}

// The statement reaches the shards by itself, because they are in their table's schema. It must
// not leave them writable.
void grant_in_schemas(const Statement& statement) {
  for (const String* name : nodes_of<String>(statement.tree<GrantStmt>()->objects)) {
    const Oid schema = pg_call(get_namespace_oid, name->sval, /*missing_ok=*/true);
    for (const TableInJob& busy : tables_in_jobs()) {
      if (pg_call(get_rel_namespace, busy.table) == schema) put_off_cutover(busy.table);
    }
  }
  statement.run();
  for (const String* name : nodes_of<String>(statement.tree<GrantStmt>()->objects)) {
    for (const Row& row : catalog_session().query(
             sql("SELECT table_name::oid, c.oid FROM cleave_internal.shard JOIN pg_class c ON "
                 "c.oid = relation"
                 " JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {}",
                 Text{name->sval}))) {
      mirror_access(row.get<Oid>(0), row.get<Oid>(1));
    }
  }
}

void grant_on_tables(const Statement& statement) {
  std::set<Oid> named;
  std::set<Oid> tables;
  for (const RangeVar* name : nodes_of<RangeVar>(statement.tree<GrantStmt>()->objects)) {
    const Oid relation = find_relation(name);
    named.insert(relation);
    if (const std::optional<Shard> shard = find_shard(relation)) {
      tables.insert(shard->table);
    } else if (holds_shards(relation) || job_using(relation)) {
      tables.insert(relation);
    }
  }
  for (const Oid table : tables) {
    put_off_cutover(table);
    take_turn(table);
  }
  statement.run();
  for (const Oid table : named) {
    if (!holds_shards(table)) continue;
    for (const Oid shard : lock_shards(table, AccessShareLock)) mirror_access(table, shard);
  }
}

}  // namespace

void run_grant(Statement& statement) {
  const auto* command = statement.tree<GrantStmt>();
  if (command->objtype != OBJECT_TABLE) return statement.run();
  return command->targtype == ACL_TARGET_OBJECT ? grant_on_tables(statement)
                                                : grant_in_schemas(statement);
}

}  // namespace cleave::extension
