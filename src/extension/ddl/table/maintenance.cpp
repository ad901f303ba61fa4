// VACUUM, ANALYZE, CLUSTER and REINDEX reach the rows where they are. Workers go first, while this
// transaction holds no lock there.

#include "extension/ddl/table/maintenance.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/cluster/mirror/replica.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/command.h"
#include "extension/cluster/request/limits.h"
#include "extension/cluster/snapshot/moment.h"
#include "extension/ddl/table/hooks.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

using Work = std::map<NodeId, std::vector<Sql>>;

// Outside a transaction block, each worker gets a connection of its own, and they work at once.
void carry_out(const Work& work, bool by_itself) {
  if (!by_itself) {
    for (const auto& [node, commands] : work) {
      for (const Sql& command : commands) NodeSession(node).execute(command);
    }
    return;
  }
  std::vector<std::pair<pq::Connection, std::vector<Sql>>> workers;
  for (const auto& [node, commands] : work) {
    workers.emplace_back(connect_to(find_node(node), "cleave maintenance"), commands)
        .first.execute(sql("{}; {}; SELECT set_config('search_path', {}, false)",
                           statement_for_horizon(), remote::statement_for_limits(),
                           Text{path_for_table_functions()}));
  }
  for (std::size_t round = 0; !workers.empty(); ++round) {
    for (auto& [connection, commands] : workers) connection.send(commands[round]);
    for (auto& [connection, commands] : workers) connection.finish();
    std::erase_if(workers, [&](const auto& worker) { return worker.second.size() == round + 1; });
  }
}

bool stands_alone(const Statement& statement) {
  return !pg_call(IsInTransactionBlock, statement.is_top_level());
}

std::vector<NodeId> nodes_with_rows_of(Oid relation) {
  if (const std::optional<NodeId> node = node_of_stub(relation)) return {*node};
  std::vector<NodeId> nodes;
  if (is_reference_table(relation)) {
    for (const auto& node : worker_nodes()) nodes.push_back(node.id);
  }
  return nodes;
}

// The stubs and reference tables in a table, or in the database, that the caller may maintain.
std::vector<Oid> remote_relations(std::optional<Oid> table) {
  if (table == InvalidOid) return {};
  std::vector<Oid> relations =
      table ? oids_of(pg_call(find_all_inheritors, *table, NoLock, nullptr))
            : catalog_session().values<Oid>(
                  sql("SELECT relation::oid FROM cleave_internal.shard WHERE relation IS NOT NULL"
                      " UNION ALL SELECT table_name::oid FROM cleave_internal.reference_table"));
  std::erase_if(relations, [](Oid relation) {
    return nodes_with_rows_of(relation).empty() || job_using(relation) ||
           !(pg_call(may_maintain, relation) || pg_call(owns_database));
  });
  return relations;
}

void add(Work& work, Oid relation, const Sql& command) {
  for (const NodeId node : nodes_with_rows_of(relation)) work[node].push_back(command);
}

Sql options_of(const List* options) {
  std::vector<Sql> parts{sql("verbose false")};
  for (DefElem* option : nodes_of<DefElem>(options)) {
    if (strcmp(option->defname, "tablespace") == 0) continue;
    const Sql value = option->arg == nullptr      ? Sql{}
                      : IsA(option->arg, Integer) ? to_sql(intVal(option->arg))
                                                  : to_sql(Text{pg_call(defGetString, option)});
    parts.push_back(sql("{} {}", Identifier{option->defname}, value));
  }
  return to_sql(parts);
}

// The relation's own index, or its part of one of a table above it. InvalidOid if it has none.
Oid part_of(Oid index, Oid relation) {
  const auto open = OpenRelation::briefly(relation, AccessShareLock);
  for (const Oid own : oids_of(pg_call(RelationGetIndexList, open.get()))) {
    if (own == index ||
        pg_call([&] { return list_member_oid(get_partition_ancestors(own), index); }))
      return own;
  }
  return InvalidOid;
}

}  // namespace

void run_vacuum(Statement& statement) {
  const auto* command = statement.edit<VacuumStmt>();
  // ONLY must not leave out shards.
  for (const auto* each : nodes_of<VacuumRelation>(command->rels)) {
    if (each->relation == nullptr || each->relation->inh) continue;
    each->relation->inh = holds_shards(find_relation(each->relation));
  }
  if (worker_nodes().empty() || (command->is_vacuumcmd && !stands_alone(statement))) {
    return statement.run();
  }
  Work work;
  const auto visit = [&](std::optional<Oid> table, bool with_partitions) {
    for (const Oid relation : remote_relations(table)) {
      if (!with_partitions && relation != table) continue;
      add(work, relation,
          sql("{} ({}) {}", command->is_vacuumcmd ? sql("VACUUM") : sql("ANALYZE"),
              options_of(command->options), qualified_name(relation)));
    }
  };
  if (command->rels == NIL && is_on(command->options, "only_database_stats")) {
    for (const auto& node : worker_nodes()) {
      work[node.id] = {sql("VACUUM ({})", options_of(command->options))};
    }
  } else if (command->rels == NIL) {
    visit(std::nullopt, true);
  }
  for (const auto* each : nodes_of<VacuumRelation>(command->rels)) {
    visit(find_relation(each->relation), each->relation == nullptr || each->relation->inh);
  }
  carry_out(work, stands_alone(statement));
  statement.run();
}

void cluster_on_workers(const Statement& statement) {
  const auto* command = statement.tree<ClusterStmt>();
  if (worker_nodes().empty()) return;
  const auto table = command->relation != nullptr
                         ? std::optional{find_maintained_relation(command->relation)}
                         : std::nullopt;
  const Oid index = command->indexname == nullptr ? InvalidOid : pg_call([&] {
    return get_relname_relid(command->indexname, get_rel_namespace(*table));
  });
  Work work;
  for (const Oid relation : remote_relations(table)) {
    const Oid part =
        command->indexname != nullptr ? part_of(index, relation) : clustered_index_of(relation);
    if (part == InvalidOid || !pg_call(may_maintain, relation)) continue;
    add(work, relation,
        sql("CLUSTER {} USING {}", qualified_name(relation), Identifier{relation_name(part)}));
  }
  carry_out(work, stands_alone(statement));
}

void reindex_on_workers(const Statement& statement) {
  const auto* command = statement.tree<ReindexStmt>();
  if (worker_nodes().empty() || command->kind == REINDEX_OBJECT_SYSTEM) return;
  const Oid named = find_maintained_relation(command->relation);
  const Oid schema = command->kind == REINDEX_OBJECT_SCHEMA
                         ? pg_call(get_namespace_oid, command->name, false)
                         : InvalidOid;
  const bool is_index = command->kind == REINDEX_OBJECT_INDEX;
  Work work;
  for (const Oid relation : remote_relations(
           command->relation != nullptr ? std::optional{table_of(named)} : std::nullopt)) {
    if (schema != InvalidOid && describe(relation).relnamespace != schema) continue;
    const Oid target = is_index ? part_of(named, relation) : relation;
    if (target == InvalidOid) continue;
    add(work, relation,
        sql("REINDEX ({}) {} {}", options_of(command->params),
            is_index ? sql("INDEX") : sql("TABLE"), qualified_name(target)));
  }
  carry_out(work, stands_alone(statement));
}

void finish_index_on_workers(Oid index) {
  Work work;
  for (const Shard& shard : shards_of(table_of(index))) {
    if (!node_of_stub(shard.relation)) continue;
    work[shard.node] = {sql("REINDEX INDEX CONCURRENTLY {}", qualified_name(index))};
  }
  carry_out(work, /*by_itself=*/true);
}

}  // namespace cleave::extension
