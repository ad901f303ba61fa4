#pragma once

// The queue's tables. Each change of a batch changes the totals in the same statement.

#include "extension/queue/batch.h"

namespace cleave::extension {

// Deletes and returns the oldest that are not broken, up to a few megabytes.
std::vector<QueuedBatch> take_batches(Lane lane, int most);
std::optional<BatchId> oldest_batch(Lane lane);
QueuedBatch read_batch(Lane lane, BatchId batch);
// Everything else here sees all that is committed.
void visit_batches_in_snapshot(Lane lane, const std::function<void(const QueuedBatch&)>& visit);

// Marks a batch as broken, or with no error as sound.
void set_batch_error(Lane lane, BatchId batch, const std::optional<Text>& error);
// Stores the format, columns and body of a broken batch.
void rewrite_batch(Lane lane, const QueuedBatch& batch);
void delete_batch(Lane lane, BatchId batch);
void delete_batches(Lane lane);
// Once the table is dropped.
void forget_queue_of(Oid table);

// These two throw unless there is such a broken batch.
Lane lane_of_broken_batch(BatchId batch);
QueuedBatch lock_broken_batch(Lane lane, BatchId batch);
std::vector<BatchId> lock_broken_batches(Lane lane);

enum class Batches : std::uint8_t { waiting, any };
// Those whose last delivery failed come last.
std::vector<Lane> lanes_with(Batches batches);
// A condition on the queue's tables.
Sql is_in(Lane lane);

// Returns how often the lane has failed since its last delivery.
std::int64_t record_fault(Lane lane, SqlState state, const Text& message);
void forget_fault(Lane lane);

// Of the batches that are not broken.
std::int64_t pending_bytes(Oid table);
std::vector<NodeId> nodes_with_batches();

// Mends totals that differ from the batches, and logs that.
void recount_queue();

}  // namespace cleave::extension
