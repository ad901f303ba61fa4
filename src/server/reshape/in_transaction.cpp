#include "server/reshape/in_transaction.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/catalog/lookup.h"
#include "server/plan/job_row.h"
#include "server/plan/obstacles.h"
#include "server/plan/planner.h"
#include "server/reshape/create_target.h"
#include "server/reshape/indexes.h"
#include "server/reshape/new_partition.h"
#include "server/reshape/swap.h"
#include "server/rows/copy.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace cleave::server {
namespace {

std::int64_t fill_targets(PlannedTable& table) {
  for (Target& target : table.targets) target.relation = create_target(table, target);
  // The transaction's own snapshot may be older than rows that were committed before the lock.
  Snapshot snapshot = pg_call([] { return RegisterSnapshot(GetLatestSnapshot()); });
  std::int64_t rows = 0;
  for (const Source& source : table.sources) {
    const OpenRelation relation(source.relation, NoLock);
    pg_call(CheckTableNotInUse, relation.get(), "reshape");
    rows += copy_blocks(table, relation.get(), {0, MaxBlockNumber}, snapshot);
  }
  pg_call(UnregisterSnapshot, snapshot);
  pg_call(CommandCounterIncrement);
  for (const Target& target : table.targets) build_indexes(table, target);
  return rows;
}

std::int64_t carry_out(const Request& request, Plan plan) {
  require_lock_room(request, plan, /*in_one_transaction=*/true);
  for (const NeededLock& lock : locks_for_swap(plan)) {
    pg_call(LockRelationOid, lock.relation, lock.mode);
  }
  std::int64_t rows = 0;
  for (PlannedTable& table : plan) {
    if (table.moves_rows()) rows += fill_targets(table);
  }
  swap_tables(plan);
  return rows;
}

}  // namespace

JobId reshape_in_transaction(const Request& request) {
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  // A job would wait for this lock in turn, so one that is running is reported first.
  require_idle(request, request.table);
  pg_call(LockRelationOid, request.table, AccessExclusiveLock);
  const std::int64_t rows = carry_out(request, plan_for(request));

  const job::Record record(catalog_session(), insert_job(request));
  record.report({rows, rows, {}, {}});
  record.succeed();
  record.end();
  return record.id();
}

void distribute_new_partition(Oid partition) {
  const Oid parent = pg_call(get_partition_parent, partition, false);
  Request request;
  request.table = partition;
  request.column = find_distributed_table(parent).value().distribution_column;
  request.search_path = namespace_search_path;
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  carry_out(request, plan_for_new_partition(request, parent));
}

}  // namespace cleave::server
