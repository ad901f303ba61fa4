#include "server/plan/obstacles.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/catalog/lookup.h"

extern "C" {
#include "access/twophase.h"
#include "storage/lock.h"
#include "utils/acl.h"
}

namespace cleave::server {
namespace {

using Refuse = std::function<Error(SqlState)>;

void raise_first(const Sql& findings, const Refuse& refuse) {
  for (const Row& row : catalog_session().query(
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
  raise_first(sql("cleave_internal.table_findings({}, {}) WHERE (NOT {} OR code IN ({}, {}))",
                  table, Text{keeps_column ? now->distribution_column : column.value_or("")},
                  keeps_column, Text{std::string{sqlstate::kDependentObjects.text()}},
                  Text{std::string{sqlstate::kWrongState.text()}}),
              refuse);
}

Refuse refusal_of(const Request& request) {
  return [&request](SqlState state) { return request.refusal(state); };
}

}  // namespace

void require_owner(const Request& request, Oid table) {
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
  raise_first(sql("cleave_internal.server_findings() WHERE true"), refusal_of(request));
}

void require_suitable(const Request& request, Oid table, const std::optional<std::string>& column) {
  check_table(table, column, refusal_of(request));
}

void require_lock_room(const Request& request, const Plan& plan, bool in_one_transaction) {
  std::int64_t needed = 0;
  for (const PlannedTable& table : plan) {
    if (!table.moves_rows()) continue;
    const auto relation = OpenRelation::briefly(table.table, AccessShareLock);
    const int indexes = list_length(pg_call(RelationGetIndexList, relation.get()));
    // Dropping a shard also locks its two types, its TOAST table and index, and its constraints.
    needed += table.sources.size() * (5 + 2 * indexes) +
              table.targets.size() * (in_one_transaction ? 3 + indexes : 1);
  }
  const std::int64_t sharers = MaxBackends + max_prepared_xacts;
  if (needed <= sharers * max_locks_per_xact) return;
  throw request.refusal(sqlstate::kLimitExceeded)
      .with_detail("It takes about {} locks in one transaction, and the server has room for {}.",
                   needed, sharers * max_locks_per_xact)
      .with_hint("Set max_locks_per_transaction = {} in postgresql.conf and restart the server.",
                 2 * needed / sharers + 1);
}

void require_still_suitable(const Plan& plan) {
  for (const PlannedTable& table : plan) {
    if (describe(table.table).relispartition) continue;
    check_table(table.table,
                table.distribution ? std::optional{table.distribution->column} : std::nullopt,
                [&](SqlState state) {
                  return Error(state, "\"{}\" was changed and can no longer be reshaped",
                               relation_name(table.table));
                });
  }
}

}  // namespace cleave::server
