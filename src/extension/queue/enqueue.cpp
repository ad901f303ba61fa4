#include "extension/queue/enqueue.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/random/key.h"
#include "extension/pg/transaction.h"
#include "extension/queue/append.h"
#include "extension/queue/checks.h"
#include "extension/queue/ddl_hook.h"
#include "extension/queue/locks.h"
#include "extension/queue/pressure.h"
#include "extension/queue/sender.h"

extern "C" {
#include "access/xact.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/plancache.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kMostBytesHeld = std::size_t{1} << 20U;

bool async_insert = false;
bool fsync_after_insert = true;

struct Enqueued {
  std::set<NodeId> senders_to_wake;
  // By table. No wait could shrink these.
  std::map<Oid, std::int64_t> bytes;
};

Enqueued& enqueued() { return Transaction::part<Enqueued>(); }

// Cached plans have chosen between the queue and the direct way.
void on_switch(bool value, void* /*extra*/) {
  if (value != async_insert) ResetPlanCache();
}

}  // namespace

void define_queue_settings() {
  pg_call(DefineCustomBoolVariable, "cleave.async_insert",
          "Queues the rows that are inserted into remote shards.", nullptr, &async_insert,
          async_insert, PGC_USERSET, 0, nullptr, on_switch, nullptr);
  pg_call(DefineCustomBoolVariable, "cleave.fsync_after_insert",
          "Makes a transaction with queued inserts wait for the disk.", nullptr,
          &fsync_after_insert, fsync_after_insert, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  define_back_pressure();
}

bool inserts_are_queued() { return async_insert; }

// Triggers and rules would run twice, and a policy without the session's settings.
// A serializable transaction's rows must become visible with its commit.
bool may_queue_for(Oid table) {
  if (!async_insert || IsolationIsSerializable() || is_inside_delivering_ddl() ||
      !find_distributed_table(table))
    return false;
  const OpenRelation relation(table, NoLock);
  const TriggerDesc* fires = relation->trigdesc;
  return !relation->rd_rel->relrowsecurity && relation->rd_rules == nullptr &&
         (fires == nullptr ||
          !(fires->trig_insert_before_statement || fires->trig_insert_after_statement ||
            fires->trig_insert_new_table)) &&
         pg_call(pg_class_aclcheck, table, GetUserId(), ACL_INSERT) == ACLCHECK_OK &&
         try_to_pass_gate(table);
}

bool may_queue_for_shard(Relation stub) {
  const TriggerDesc* fires = stub->trigdesc;
  return (fires == nullptr || !(fires->trig_insert_before_row || fires->trig_insert_after_row)) &&
         !has_changeable_checks(stub);
}

void wake_sender_after_commit(NodeId node) { enqueued().senders_to_wake.insert(node); }

bool has_queued_in_this_transaction() {
  const auto* own = Transaction::find<Enqueued>();
  return own != nullptr && !own->senders_to_wake.empty();
}

void Enqueuer::add(Relation stub, std::span<TupleTableSlot*> rows) {
  if (!std::exchange(admitted_, true)) wait_for_room(table_, enqueued().bytes[table_]);
  const Shard shard = find_shard(stub->rd_id).value();
  auto found = batches_.find({shard.node, shard.table});
  if (found == batches_.end()) {
    found = batches_.insert({{shard.node, shard.table}, {header_for(table_, stub)}}).first;
    if (has_random_key(table_)) found->second.drawn_shard = stub->rd_id;
  }
  QueuedBatch& batch = found->second;
  const RowCodec codec(stub->rd_att);
  RowValues values(stub->rd_att->natts);
  for (TupleTableSlot* row : rows) {
    pg_call(slot_getallattrs, row);
    values.copy_from(row->tts_values, row->tts_isnull);
    row_arena_.reset();
    const AllocateIn for_row(row_arena_);
    const std::size_t before = batch.body.size();
    codec.write(values, batch.body);
    ++batch.rows;
    bytes_ += batch.body.size() - before;
    if (bytes_ >= kMostBytesHeld) store();
  }
}

void Enqueuer::store() {
  for (auto& [place, batch] : batches_) {
    if (batch.rows == 0) continue;
    append_batch(place.first, batch);
    wake_sender_after_commit(place.first);
    enqueued().bytes[table_] += std::ssize(batch.body);
    batch.body = std::string{};
    batch.rows = 0;
  }
  bytes_ = 0;
}

void choose_durability_of_queue() {
  if (!has_queued_in_this_transaction()) return;
  if (fsync_after_insert) return ForceSyncCommit();
  pg_call(set_config_option, "synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION,
          GUC_ACTION_LOCAL, true, 0, false);
}

void wake_senders() {
  if (has_queued_in_this_transaction())
    std::ranges::for_each(enqueued().senders_to_wake, wake_sender);
}

void refuse_prepare_with_queue() {
  if (!has_queued_in_this_transaction()) return;
  throw Error(sqlstate::kNotSupported, "cannot prepare a transaction that has queued inserts")
      .with_hint("Use COMMIT, or SET cleave.async_insert = off.");
}

}  // namespace cleave::extension
