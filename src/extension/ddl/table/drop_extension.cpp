#include "extension/ddl/table/drop_extension.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/ddl/table/restore.h"
#include "extension/pg/locks.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

void require_no_job(std::string_view dropped) {
  for (const JobId job : catalog_session().values<JobId>(
           sql("SELECT job_id FROM cleave_internal.job WHERE finished_at IS NULL ORDER BY 1"))) {
    throw Error(sqlstate::kInUse, "cannot drop {} during job {}", dropped, job.value())
        .with_detail("The job would leave its replication slot behind.")
        .with_hint("Wait for the job with cleave.wait({0}), or end it with cleave.cancel({0}).",
                   job.value());
  }
}

void require_not_a_worker() {
  if (this_node() == kCoordinator) return;
  throw Error(sqlstate::kInUse, "cannot drop extension cleave on a worker")
      .with_detail("This database is node {} of a cluster.", this_node().value())
      .with_hint(
          "On the coordinator, call cleave.drain_node({0}) and cleave.remove_node({0}). If the "
          "node is no longer in a cluster, drop this database.",
          this_node().value());
}

void require_empty_queue() {
  const Row queued = catalog_session().row(
      sql("SELECT coalesce(sum(rows), 0), count(error) FROM cleave_internal.batch"));
  if (queued.get<std::int64_t>(0) == 0) return;
  throw Error(sqlstate::kInUse, "cannot drop extension cleave while inserts are queued")
      .with_detail("Rows that would be lost: {}.", queued.get<std::int64_t>(0))
      .with_hint("{}", queued.get<std::int64_t>(1) == 0
                           ? "Deliver them with cleave.flush()."
                           : "Pass each batch in cleave.broken_batches to cleave.retry_batch() or "
                             "cleave.discard_batch(), and call cleave.flush().");
}

void require_no_table() {
  for (const Row& table : catalog_session().query(sql(
           "SELECT relname, kind FROM pg_class JOIN ("
           "  SELECT table_name, 'distributed' FROM cleave_internal.distributed_table UNION ALL"
           "  SELECT table_name, 'a reference table' FROM cleave_internal.reference_table"
           ") own (table_name, kind) ON table_name = oid ORDER BY relispartition, 1 LIMIT 1"))) {
    throw Error(sqlstate::kDependentObjects, "cannot drop extension cleave while it has tables")
        .with_detail("\"{}\" is {}.", table.get<std::string>(0), table.get<std::string>(1))
        .with_hint("Drop each table in cleave.tables, or pass it to undistribute_table().");
  }
}

void require_no_node() {
  for (const ClusterNode& node : worker_nodes()) {
    throw Error(sqlstate::kDependentObjects, "cannot drop extension cleave while it has workers")
        .with_detail("The cluster still has {}.", node.title())
        .with_hint("Pass each worker in cleave.nodes to cleave.remove_node().");
  }
}

void require_no_open_commit() {
  if (has_written_on_workers()) {
    throw Error(sqlstate::kActiveTransaction,
                "cannot drop extension cleave in a transaction that has changed a worker")
        .with_detail("Its commit on the worker is recorded in cleave's catalog.")
        .with_hint("{}", has_been_cleaning()
                             ? "Restore without --single-transaction."
                             : "Remove the workers in one transaction, and drop the "
                               "extension in the next.");
  }
}

// In the order in which a user has to deal with them.
void require_unused(std::string_view dropped) {
  require_not_a_worker();
  require_no_job(dropped);
  require_empty_queue();
  require_no_table();
  // pg_restore --clean replaces the cluster with a single server.
  if (!has_been_cleaning()) require_no_node();
  require_no_open_commit();
}

// The horizons go with the extension. A snapshot from before a table became plain again would then
// find it empty, with no error.
std::optional<TransactionId> latest_horizon() {
  const auto latest = catalog_session()
                          .row(sql("SELECT max(cutover) FROM cleave_internal.horizon"))
                          .maybe<std::int64_t>(0);
  // A snapshot can be no older than half of the 32-bit ids.
  const std::uint64_t next = U64FromFullTransactionId(pg_call(ReadNextFullTransactionId));
  if (!latest || next - *latest > PG_INT32_MAX) return std::nullopt;
  return static_cast<TransactionId>(*latest);
}

// A cascade has its locks already, and the application would wait behind them.
void require_no_snapshot_before(TransactionId horizon) {
  int older = 0;
  pg_call(GetCurrentVirtualXIDs, horizon, /*excludeXmin0=*/true, /*allDbs=*/false,
          PROC_IS_AUTOVACUUM | PROC_IN_VACUUM, &older);
  if (older == 0) return;
  throw Error(sqlstate::kInUse, "cannot drop extension cleave while older transactions are open")
      .with_detail("They began before the last cutover, and would find its table empty.")
      .with_hint("Run DROP EXTENSION cleave first, which waits for them.");
}

// The server locks all that a statement drops before it drops the first, and takes this lock on a
// schema for no other purpose.
bool is_locked_for_dropping(Oid schema) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, NamespaceRelationId, schema, 0);
  const LockAcquireResult result =
      pg_call(LockAcquire, &tag, AccessExclusiveLock, /*sessionLock=*/false, /*dontWait=*/true);
  if (result == LOCKACQUIRE_NOT_AVAIL) return false;
  pg_call(LockRelease, &tag, AccessExclusiveLock, /*sessionLock=*/false);
  return result != LOCKACQUIRE_OK;
}

}  // namespace

void prepare_to_drop_extension() {
  require_unused("extension cleave");
  if (const auto horizon = latest_horizon()) {
    pg_call(WaitForOlderSnapshots, *horizon, /*progress=*/false);
  }
  // Sessions lock these in any order, so the server's plain waiting could end in a deadlock.
  lock_outside_queue(catalog_session().values<Oid>(sql(
                         "SELECT oid FROM pg_class WHERE relkind IN ('r', 'v') AND relnamespace IN"
                         " ('cleave'::regnamespace, 'cleave_internal'::regnamespace)")),
                     AccessExclusiveLock);
}

void guard_extension_in_cascade() {
  const Oid schema = pg_call(get_namespace_oid, "cleave_internal", /*missing_ok=*/true);
  if (!is_locked_for_dropping(schema)) return;
  // Only for the statement's first object: after that, parts of the catalog are gone.
  static std::pair<Oid, TransactionId> allowed;
  const std::pair now{schema, pg_call(GetCurrentTransactionId)};
  if (allowed == now) return;
  // New shards are members of the extension, so dropping their schema also comes here.
  require_unused("new shards or extension cleave");
  if (const auto horizon = latest_horizon()) require_no_snapshot_before(*horizon);
  allowed = now;
}

}  // namespace cleave::extension
