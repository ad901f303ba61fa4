#pragma once

// The queue's tables. Each change of a batch changes the totals in the same statement.

#include "server/queue/batch.h"

namespace cleave::server {

// Deletes and returns the oldest that are not broken, up to a few megabytes.
std::vector<QueuedBatch> take_batches(NodeId node, int most);

// Marks a batch as broken, or with no error as sound.
void set_batch_error(NodeId node, BatchId batch, const std::optional<Text>& error);
void delete_batch(NodeId node, BatchId batch);
// Throws unless there is such a broken batch.
std::pair<NodeId, QueuedBatch> lock_broken_batch(BatchId batch);

// Of the batches that are not broken.
std::int64_t pending_bytes(Oid table);
std::vector<NodeId> nodes_with_batches();

// Mends totals that differ from the batches, and logs that.
void recount_queue();

}  // namespace cleave::server
