// CREATE and DROP INDEX. The server does neither concurrently on a partitioned table.

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/statement_source.h"
#include "extension/ddl/carry/migration.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/job_guard.h"
#include "extension/ddl/table/maintenance.h"
#include "extension/ddl/table/restore.h"
#include "extension/pg/locks.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/shard_names.h"

extern "C" {
#include "access/attmap.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
#include "utils/backend_progress.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

std::vector<Oid> indexes_of(Oid table) {
  return oids_of(pg_call(RelationGetIndexList, OpenRelation(table, NoLock).get()));
}

// Makes the table's own index, which has no storage and starts out invalid. Empty if
// IF NOT EXISTS found the name taken.
std::optional<Oid> create_invalid_index(Statement& statement, Oid table) {
  auto* command = statement.edit<IndexStmt>();
  command->concurrent = false;
  command->relation->inh = false;
  const std::vector<Oid> before = indexes_of(table);
  lock_outside_queue({table}, ShareLock);
  statement.run();
  pg_call(CommandCounterIncrement);
  for (const Oid index : indexes_of(table)) {
    if (std::ranges::count(before, index) == 0) return index;
  }
  return std::nullopt;
}

void start_next_transaction() {
  pg_call([] {
    if (ActiveSnapshotSet()) PopActiveSnapshot();
    CommitTransactionCommand();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
  });
}

IndexStmt* definition_for(const Shard& shard, Oid index) {
  const OpenRelation table(shard.table, AccessShareLock);
  const OpenRelation model(index, AccessShareLock);
  const OpenRelation target(shard.relation, ShareUpdateExclusiveLock);
  const std::string suffix = std::to_string(shard.id.value());
  const std::string name = name_in_shard(relation_name(index), shard.id);
  // A stub and its shard must agree on the name.
  const bool is_fixed = shard.node != kCoordinator;
  return pg_call([&] {
    const AttrMap* columns = numbers_by_name(target->rd_att, table->rd_att);
    IndexStmt* definition = generateClonedIndexStmt(nullptr, model.get(), columns, nullptr);
    definition->idxname =
        is_fixed ? pstrdup(name.c_str())
                 : ChooseRelationName(RelationGetRelationName(model.get()), nullptr, suffix.c_str(),
                                      target->rd_rel->relnamespace, false);
    definition->concurrent = true;
    return definition;
  });
}

// The part belongs to the table's index from the start. So a failure leaves what it leaves on a
// plain table: one invalid index, which one DROP INDEX removes.
void build_part(const Shard& shard, Oid index) {
  IndexStmt* definition = definition_for(shard, index);
  pg_call([&] {
    pgstat_progress_start_command(PROGRESS_COMMAND_CREATE_INDEX, shard.relation);
    define_index(shard.relation, definition, index, /*checks=*/true);
  });
}

// Builds the parts that an invalid index lacks, and declares it valid. Workers go first, because
// a request may name any index that a stub has.
void finish_index(Oid table, Oid index, const std::function<void()>& mend_parts) {
  // Keeps jobs and other DDL away between the transactions. An error releases it.
  LockRelId lock{table, MyDatabaseId};
  pg_call(LockRelationIdForSession, &lock, ShareUpdateExclusiveLock);
  start_next_transaction();
  // Without a snapshot, so that this wait holds up neither VACUUM nor other builds.
  pg_call(PopActiveSnapshot);
  finish_index_on_workers(index);
  start_next_transaction();
  mend_parts();
  for (const Shard& shard : shards_of(table)) {
    start_next_transaction();
    if (index_on_shard(index, shard.relation) == InvalidOid) build_part(shard, index);
  }
  start_next_transaction();
  pg_call([&] {
    LockRelationOid(table, ShareUpdateExclusiveLock);
    UnlockRelationIdForSession(&lock, ShareUpdateExclusiveLock);
    index_set_state_flags(index, INDEX_CREATE_SET_VALID);
    CacheInvalidateRelcacheByRelid(table);
    PopActiveSnapshot();
  });
}

void create_concurrently(Statement& statement, Oid table) {
  const std::optional<Oid> index = create_invalid_index(statement, table);
  if (!index) return;
  if (Migration* migration = Migration::current()) migration->send();
  finish_index(table, *index, [] {});
}

bool is_concurrent(const ReindexStmt* command) { return is_on(command->params, "concurrently"); }

}  // namespace

void run_reindex(Statement& statement) {
  const auto* command = statement.tree<ReindexStmt>();
  const Oid relation = find_own_relation(command->relation);
  const Oid table = table_of(relation);
  if (is_concurrent(command)) refuse_during_job(table);
  if (table != relation && holds_shards(table) && !pg_call(get_index_isvalid, relation)) {
    pg_call(PreventInTransactionBlock, statement.is_top_level(), "REINDEX INDEX");
    pg_call(LockRelationOid, table, ShareUpdateExclusiveLock);
    refuse_during_job(table);
    return finish_index(table, relation, [&] {
      // What the server allocates for the statement must outlast its commits.
      MemoryContextSwitchTo(PortalContext);
      statement.run();
    });
  }
  reindex_on_workers(statement);
  // A stub's indexes are empty, and the new indexes of a concurrent rebuild exist on no worker.
  if (is_concurrent(command) && holds_shards(table) &&
      std::ranges::all_of(shards_of(table), [](const Shard& shard) {
        return node_of_stub(shard.relation).has_value();
      })) {
    return pg_call(PreventInTransactionBlock, statement.is_top_level(), "REINDEX CONCURRENTLY");
  }
  statement.run();
}

void run_create_index(Statement& statement) {
  const auto* command = statement.tree<IndexStmt>();
  if (command->concurrent) {
    pg_call(PreventInTransactionBlock, statement.is_top_level(), "CREATE INDEX CONCURRENTLY");
  }
  const Oid table = pg_call(RangeVarGetRelidExtended, command->relation,
                            command->concurrent ? ShareUpdateExclusiveLock : ShareLock, 0,
                            RangeVarCallbackOwnsRelation, nullptr);
  refuse_during_job(table);
  if (!holds_shards(table)) return statement.run();
  if (command->concurrent) return create_concurrently(statement, table);
  if (!is_from_coordinator() && !take_awaited(command, table))
    statement.edit<IndexStmt>()->relation->inh = true;
  statement.run();
}

// Dropping takes no time once the locks are held, so it is enough not to queue for them.
void run_drop_index_concurrently(Statement& statement) {
  const auto* command = statement.tree<DropStmt>();
  if (list_length(command->objects) != 1 || command->behavior == DROP_CASCADE) {
    return statement.run();
  }
  const Oid index = find_own_relation(as_relation_name(linitial_node(List, command->objects)));
  const Oid table = table_of(index);
  if (table == index || !holds_shards(table)) return statement.run();

  pg_call(PreventInTransactionBlock, statement.is_top_level(), "DROP INDEX CONCURRENTLY");
  pg_call(LockRelationOid, table, ShareUpdateExclusiveLock);
  refuse_during_job(table);
  // An ordinary wait, because only that makes autovacuum give way.
  std::vector<Oid> relations = lock_shards(table, ShareUpdateExclusiveLock);
  relations.insert(relations.begin(), table);
  lock_outside_queue(relations, AccessExclusiveLock);
  statement.edit<DropStmt>()->concurrent = false;
  statement.run();
}

}  // namespace cleave::extension
