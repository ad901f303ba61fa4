#include "extension/reshard/plan/obstacles.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/table.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/reshard/plan/passages.h"
#include "extension/reshard/rows/kept_snapshot.h"

extern "C" {
#include "access/twophase.h"
#include "catalog/partition.h"
#include "storage/lock.h"
#include "utils/acl.h"
}

namespace cleave::extension {
namespace {

using Refuse = std::function<Error(SqlState)>;

Sql server_findings() { return sql("cleave_internal.server_findings() WHERE true"); }

void raise_first(Session& session, const Sql& findings, const Refuse& refuse) {
  for (const Row& row : session.query(
           sql("SELECT code, problem, remedy FROM {} AND severity = 'obstacle'", findings))) {
    throw refuse(SqlState{row.get<std::string>(0)})
        .with_detail("{}", row.get<std::string>(1))
        .with_hint("{}", row.get<std::string>(2));
  }
}

// A table that keeps its column is a working partitioned table already, so all that matters is
// what hangs on its shards and whether its indexes are whole.
void check_table(Oid table, const std::optional<std::string>& column, const Refuse& refuse) {
  const std::optional<DistributedTable> now = find_distributed_table(table);
  const bool keeps_column = now && (!column || column == now->distribution_column);
  const bool is_random = keeps_column ? now->distribution_column.empty() : !column;
  raise_first(catalog_session(),
              sql("cleave_internal.table_findings({}, {}, {}) WHERE (NOT {} OR code IN ({}, {}))",
                  table, Text{keeps_column ? now->distribution_column : column.value_or("")},
                  is_random, keeps_column, Text{std::string{sqlstate::kDependentObjects.text()}},
                  Text{std::string{sqlstate::kWrongState.text()}}),
              refuse);
}

Refuse refusal_of(const Request& request) {
  return [&request](SqlState state) { return request.refusal(state); };
}

}  // namespace

void require_owner(const Request& request, Oid table) {
  if (request.is_for_cluster()) return;
  const Oid owner = relation_owner(table);
  if (pg_call(has_privs_of_role, request.role, owner)) return;
  throw request.refusal(sqlstate::kInsufficientPrivilege)
      .with_detail("Only the owner of \"{}\" can reshape it.", relation_name(table))
      .with_hint("Connect as \"{}\", or as a member of that role.", role_name(owner));
}

void require_idle(const Request& request, Oid table) {
  const std::optional<JobId> job = job_using(table);
  if (!job) return;
  throw request.refusal(sqlstate::kInUse)
      .with_detail("Job {} is working on \"{}\".", job->value(), relation_name(table))
      .with_hint("Wait for it with cleave.wait({0}), or stop it with cleave.cancel({0}).",
                 job->value());
}

void require_ready_server(const Request& request) {
  require_lasting_snapshots();
  raise_first(catalog_session(), server_findings(), refusal_of(request));
}

void require_ready_workers(const Request& request, const Plan& plan, bool in_one_transaction) {
  for (const PlannedTable& table : plan) {
    if (workers_in({table}).empty()) continue;
    require_mirrorable(table.table);
    if (request.require_slots) require_readers_follow(request, table);
  }
  for (const NodeId node : workers_in(plan)) {
    NodeSession worker(node, Access::read);
    const bool needs_slot =
        !in_one_transaction && std::ranges::any_of(plan, [&](const PlannedTable& table) {
          return std::ranges::count(table.sources, node, &Source::node) != 0;
        });
    if (!needs_slot) {
      worker.execute(sql("SELECT"));
      continue;
    }
    raise_first(worker, server_findings(), [&](SqlState state) {
      return Error(state, "{} on {}", request.refusal(state).message(), find_node(node).title());
    });
  }
}

void require_suitable(const Request& request, Oid table, const std::optional<std::string>& column) {
  check_table(table, column, refusal_of(request));
}

void require_lock_room(const Request& request, const Plan& plan, bool in_one_transaction) {
  std::int64_t needed = 0;
  std::map<Oid, std::int64_t> needed_to_scan;
  for (const PlannedTable& table : plan) {
    if (!table.moves_rows()) continue;
    const auto relation = OpenRelation::briefly(table.table, AccessShareLock);
    const int indexes = list_length(pg_call(RelationGetIndexList, relation.get()));
    // Dropping a shard also locks its two types, its TOAST table and index, and its constraints.
    needed += table.sources.size() * (5 + 2 * indexes) +
              table.targets.size() * (in_one_transaction ? 3 + indexes : 1);
    const List* ancestors = pg_call(get_partition_ancestors, table.table);
    needed_to_scan[ancestors != NIL ? llast_oid(ancestors) : table.table] +=
        (shards_of(table.table).size() + table.targets.size() -
         (table.is_plain() ? 0 : table.sources.size())) *
        (1 + indexes);
  }
  // A query that is alone can count on the spare shared memory too.
  for (const auto& [root, locks] : needed_to_scan) needed = std::max(needed, locks * 4 / 5);
  const std::int64_t sharers = MaxBackends + max_prepared_xacts;
  if (needed <= sharers * max_locks_per_xact) return;
  throw request.refusal(sqlstate::kLimitExceeded)
      .with_detail(
          "The cutover, or a query afterwards, takes about {} locks, and the server has room for "
          "{}.",
          needed, sharers * max_locks_per_xact)
      .with_hint("Set max_locks_per_transaction = {} in postgresql.conf and restart the server.",
                 4 * needed / sharers + 1);
}

void require_still_suitable(const Plan& plan) {
  for (const PlannedTable& table : plan) {
    if (this_node() != kCoordinator || describe(table.table).relispartition) continue;
    const bool has_key = table.distribution && !table.distribution->column.empty();
    check_table(table.table, has_key ? std::optional{table.distribution->column} : std::nullopt,
                [&](SqlState state) {
                  return Error(state, "\"{}\" was changed and can no longer be reshaped",
                               relation_name(table.table));
                });
  }
}

}  // namespace cleave::extension
