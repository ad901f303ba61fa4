#pragma once

#include <span>

#include "extension/pg/scope.h"
#include "extension/pg/tuple/codec.h"
#include "extension/queue/batch.h"

extern "C" {
#include "executor/tuptable.h"
}

namespace cleave::extension {

void define_queue_settings();

// The steps of a transaction's end.
void choose_durability_of_queue();
void wake_senders();
void refuse_prepare_with_queue();

// Whether cleave.async_insert is on.
bool inserts_are_queued();
// Whether a plain INSERT by the current role would later do the same to the table as it does now.
// If so, DDL that concerns the table waits for this transaction.
bool may_queue_for(Oid table);
// The same for the row triggers and checks of a shard.
bool may_queue_for_shard(Relation stub);

// Has the node's sender look at the queue once this transaction has committed.
void wake_sender_after_commit(NodeId node);
bool has_queued_in_this_transaction();

// Stores one statement's rows for remote shards.
class Enqueuer {
 public:
  explicit Enqueuer(Oid table) : table_(table) {}

  void add(Relation stub, std::span<TupleTableSlot*> rows);
  void store();

 private:
  Oid table_;
  // The shards of one partition have their columns in one order.
  std::map<std::pair<NodeId, Oid>, QueuedBatch> batches_;
  std::size_t bytes_ = 0;
  bool admitted_ = false;
  Arena row_arena_;
};

}  // namespace cleave::extension
