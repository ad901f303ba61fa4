// What users do with the insert queue.

#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/process/background.h"
#include "extension/pg/result_set.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"
#include "extension/queue/deliver.h"
#include "extension/queue/dumped.h"
#include "extension/queue/enqueue.h"
#include "extension/queue/flush.h"
#include "extension/queue/locks.h"
#include "extension/queue/pressure.h"
#include "extension/queue/queued_rows.h"
#include "extension/queue/sender.h"
#include "extension/queue/store.h"

extern "C" {
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace cleave::extension {
namespace {

constexpr Milliseconds kPoll{10};

bool may_read(Oid table) {
  if (!relation_exists(table)) return pg_call(superuser);
  return pg_call(pg_class_aclcheck, table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
         pg_call(check_enable_rls, table, InvalidOid, true) != RLS_ENABLED;
}

bool may_decide(const BatchHeader& header) {
  return pg_call(has_privs_of_role, GetUserId(), header.role) ||
         (relation_exists(header.table) && pg_call(owns_relation, header.table));
}

Error denied(BatchId batch, const char* needed) {
  return Error(sqlstate::kInsufficientPrivilege, "permission denied for batch {}", batch.value())
      .with_hint("Connect as {}.", needed);
}

QueuedBatch lock_own_batch(Lane lane, BatchId id) {
  QueuedBatch batch = lock_broken_batch(lane, id);
  if (!may_decide(batch.header))
    throw denied(id, "the role that inserted it, or as the owner of its table");
  return batch;
}

// A partition's rows may have been inserted through its parent, and the other way round.
Sql concerns(std::optional<Oid> table) {
  if (!table) return sql("true");
  return sql(
      "(table_name = {}::oid OR table_name IN (SELECT relid FROM pg_partition_tree({}::oid)"
      " UNION ALL SELECT pg_partition_ancestors({}::oid)))",
      *table, *table, *table);
}

// A batch is gone from here a moment before the workers commit its rows, or until they are back.
void wait_for_workers_to_commit(const Sql& tables) {
  for (const Row& row : catalog_session().query(sql(
           R"(SELECT node_id, array_agg(gid) FROM cleave_internal.commit_record
              WHERE node_id IN (SELECT node_id FROM cleave_internal.shard WHERE {})
                 OR EXISTS (SELECT FROM cleave_internal.reference_table WHERE {}) GROUP BY 1)",
           tables, tables))) {
    NodeSession worker(row.get<NodeId>(0), Access::read);
    while (!worker
                .query(sql("SELECT FROM pg_prepared_xacts WHERE gid = ANY ({}::text[])",
                           Text{row.get<std::string>(1)}))
                .empty()) {
      latch_waiter().sleep_until(after(kPoll));
    }
  }
}

void require_none_broken(const Sql& batches) {
  for (const Row& row : catalog_session().query(
           sql("SELECT batch_id, table_name::oid, error FROM cleave_internal.batch WHERE error IS "
               "NOT NULL AND {} AND EXISTS ("
               " SELECT FROM cleave_internal.queue_total HAVING sum(broken_batches) > 0) ORDER BY "
               "batch_id LIMIT 1",
               batches))) {
    throw Error(sqlstate::kWrongState, "batch {} of the insert queue is broken: {}",
                row.get<std::int64_t>(0),
                may_read(row.get<Oid>(1)) ? row.get<std::string>(2) : "<insufficient privilege>")
        .with_hint(
            "Look at it with cleave.batch_rows(), and then call cleave.retry_batch() or "
            "cleave.discard_batch().");
  }
}

}  // namespace

CLEAVE_FUNCTION(cleave_flush) {
  pg_call(PreventCommandDuringRecovery, "flush()");
  if (has_queued_in_this_transaction()) {
    throw Error(sqlstate::kActiveTransaction, "cannot flush rows that this transaction has queued")
        .with_hint("Commit first.");
  }
  const Sql tables = concerns(call.is_null(0) ? std::nullopt : std::optional{call.oid(0)});
  const Sql batches = sql("{} AND {}", batches_so_far(), tables);
  wait_for_senders(batches);
  wait_for_workers_to_commit(tables);
  require_none_broken(batches);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_batch_rows) {
  const BatchId id{call.int8(0)};
  const Lane lane = lane_of_broken_batch(id);
  if (!may_read(lane.table)) throw denied(id, "a role that may read its table");
  return return_rows(call, rows_as_json(lock_broken_batch(lane, id)));
}

// This is a new insert, so it needs the right now.
CLEAVE_FUNCTION(cleave_retry_batch) {
  const BatchId id{call.int8(0)};
  const Lane lane = lane_of_broken_batch(id);
  if (relation_exists(lane.table) &&
      pg_call(pg_class_aclcheck, lane.table, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
    throw denied(id, "a role that may insert into its table");
  pass_gate(lane.table);
  require_not_outdated(lock_own_batch(lane, id));
  set_batch_error(lane, id, std::nullopt);
  wake_sender_after_commit(lane.node);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_discard_batch) {
  const BatchId id{call.int8(0)};
  const Lane lane = lane_of_broken_batch(id);
  delete_batch(lane, lock_own_batch(lane, id).id);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_batches_to_dump) {
  std::vector<Oid> tables;
  if (dump_may_hold_batches()) {
    tables = catalog_session().values<Oid>(
        sql("SELECT DISTINCT table_name::oid FROM cleave_internal.queue_total"));
  }
  std::erase_if(tables, [](Oid table) { return !relation_exists(table) || !may_read(table); });
  return return_dumped_batches(call, tables);
}

CLEAVE_FUNCTION(cleave_rows_to_dump) {
  const Oid relation =
      pg_call([&] { return get_typ_typrelid(get_fn_expr_argtype(call.info()->flinfo, 0)); });
  if (!relation_exists(relation) || describe(relation).relkind != RELKIND_RELATION)
    throw Error(sqlstate::kWrongObjectType, "the argument is not a row of a shard or plain table");
  if (!may_read(relation)) {
    throw Error(sqlstate::kInsufficientPrivilege, "permission denied for table {}",
                relation_name(relation));
  }
  return return_queued_rows(call, relation);
}

CLEAVE_FUNCTION(cleave_hold_restored_batches) {
  hold_restored_batches();
  wake_sender_after_commit(kCoordinator);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_insert_statistics) { return return_rows(call, {insert_statistics()}); }

}  // namespace cleave::extension
