#include "extension/reshard/steps/in_transaction.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/request/request.h"
#include "extension/cluster/transaction/confirmations.h"
#include "extension/pg/names.h"
#include "extension/pg/process/fault_points.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/plan/planner.h"
#include "extension/reshard/record/job_row.h"
#include "extension/reshard/rows/copy.h"
#include "extension/reshard/steps/cutover.h"
#include "extension/reshard/steps/indexes.h"
#include "extension/reshard/steps/new_partition.h"
#include "extension/reshard/steps/scratch.h"
#include "extension/reshard/steps/swap.h"
#include "extension/reshard/steps/workers.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

std::int64_t fill_targets(const PlannedTable& table) {
  // The transaction's own snapshot may be older than rows that were committed before the lock.
  const ViewsAreLatest latest;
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

JobId carry_out(const Request& request, const Plan& planned) {
  require_lock_room(request, planned, /*in_one_transaction=*/true);
  require_ready_workers(request, planned, /*in_one_transaction=*/true);
  for (const NeededLock& lock : locks_for_swap(planned))
    pg_call(LockRelationOid, lock.relation, lock.mode);

  const job::Record record(catalog_session(), insert_job(request));
  store_plan(record.id(), planned);
  share_plan(record.id(), planned);
  while (create_targets(record.id())) {
  }
  const std::shared_ptr<const Plan> plan = plan_of(record.id());
  std::int64_t rows = 0;
  for (const PlannedTable& table : *plan) {
    if (table.moves_rows()) rows += fill_targets(table);
  }
  put_targets_in_place(record.id(), *plan);
  OnWorkers(*plan, sql("SELECT cleave_internal.drop_retired({})", record.id())).finish();
  record.report({rows, rows, {}, {}});
  record.succeed();
  record.end();
  end_job_with_commit(record.id());
  reach_before_commit(job::FaultPoint::swap_written);
  return record.id();
}

}  // namespace

JobId reshape_in_transaction(const Request& request) {
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  // A job would wait for this lock in turn, so one that is running is reported first.
  require_idle(request, request.table);
  pg_call(LockRelationOid, request.table, AccessExclusiveLock);
  return carry_out(request, plan_for(request));
}

void distribute_new_partition(Oid partition) {
  const Oid parent = pg_call(get_partition_parent, partition, false);
  Request request;
  request.table = partition;
  request.role = GetUserId();
  request.column = find_distributed_table(parent).value().distribution_column;
  request.search_path = namespace_search_path;
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  carry_out(request, plan_for_new_partition(request, parent));
}

}  // namespace cleave::extension
