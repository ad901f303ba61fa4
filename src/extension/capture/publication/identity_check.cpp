// The server refuses an UPDATE or DELETE that a publication could not describe with the replica
// identity. It asks that of each shard, and finds no row filter or column list there. Let through,
// such a change would stop a subscriber or leave a row behind in it, so the table is asked too.

#include "extension/capture/publication/hooks.h"
#include "extension/catalog/lookup.h"
#include "extension/pg/scope.h"

extern "C" {
#include "catalog/pg_publication.h"
#include "executor/executor.h"
#include "utils/relcache.h"
}

namespace cleave::extension {
namespace {

constexpr SqlState kInvalidColumnReference{"42P10"};

void check(Relation table, CmdType command) {
  if (command != CMD_UPDATE && command != CMD_DELETE) return;
  const bool updates = command == CMD_UPDATE;
  PublicationDesc published{};
  pg_call(RelationBuildPublicationDesc, table, &published);
  if (!(updates ? published.pubactions.pubupdate : published.pubactions.pubdelete)) return;

  const auto refusal = [&](SqlState state) {
    return Error(state, "cannot {} table \"{}\"", updates ? "update" : "delete from",
                 RelationGetRelationName(table));
  };
  if (!(updates ? published.rf_valid_for_update : published.rf_valid_for_delete)) {
    throw refusal(kInvalidColumnReference)
        .with_detail("A publication's row filter reads a column outside the replica identity.")
        .with_hint("Filter by columns of the replica identity, or set REPLICA IDENTITY FULL.");
  }
  if (!(updates ? published.cols_valid_for_update : published.cols_valid_for_delete)) {
    throw refusal(kInvalidColumnReference)
        .with_detail("A publication's column list leaves out part of the replica identity.")
        .with_hint("Add the columns of the replica identity to the list.");
  }
  // The shards pass the server's check while a job gives them a full identity.
  if (table->rd_rel->relreplident != REPLICA_IDENTITY_FULL &&
      pg_call(RelationGetReplicaIndex, table) == InvalidOid) {
    throw refusal(sqlstate::kWrongState)
        .with_detail("The table is published, and has no replica identity.")
        .with_hint("Add a primary key, or use ALTER TABLE to set a REPLICA IDENTITY.");
  }
}

void check(Relation table, const ModifyTable* plan) {
  check(table, plan->onConflictAction == ONCONFLICT_UPDATE ? CMD_UPDATE : plan->operation);
  if (plan->mergeActionLists == NIL) return;
  for (const MergeAction* action :
       nodes_of<MergeAction>(linitial_node(List, plan->mergeActionLists))) {
    check(table, action->commandType);
  }
}

// The target is a shard, except in an upsert or when the planner has ruled out every shard.
Oid distributed_table_of(Relation target) {
  const Oid id = RelationGetRelid(target);
  if (const std::optional<Shard> shard = find_shard(id)) return shard->table;
  const std::optional<DistributedTable> table = find_distributed_table(id);
  return table && table->holds_shards ? id : InvalidOid;
}

}  // namespace

void check_replica_identity(ModifyTableState* state) {
  const auto* plan = reinterpret_cast<const ModifyTable*>(state->ps.plan);
  if (plan->operation == CMD_INSERT && plan->onConflictAction != ONCONFLICT_UPDATE) return;
  // A prepared statement that was planned on one shard has the table second in its range table.
  const List* tables = state->ps.state->es_range_table;
  const FormData_pg_class* named = state->rootResultRelInfo->ri_RelationDesc->rd_rel;
  const bool by_key = named->relispartition && list_length(tables) == 2 &&
                      lsecond_node(RangeTblEntry, tables)->relkind == RELKIND_PARTITIONED_TABLE;
  if (named->relkind != RELKIND_PARTITIONED_TABLE && !by_key) return;
  pg_entry([&] {
    Oid checked = InvalidOid;
    for (int at = 0; at < state->mt_nrels; ++at) {
      const Oid table = distributed_table_of(state->resultRelInfo[at].ri_RelationDesc);
      if (table == InvalidOid || std::exchange(checked, table) == table) continue;
      check(OpenRelation(table, RowExclusiveLock).get(), plan);
    }
  });
}

}  // namespace cleave::extension
