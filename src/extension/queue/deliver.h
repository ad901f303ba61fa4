#pragma once

#include <span>

#include "extension/queue/batch.h"

namespace cleave::extension {

// Inserts the rows of batches with one header into the table as it is now, as their role.
void deliver(std::span<const QueuedBatch> batches);

// Whether a delivery failed for the batch's own sake, not for a node, a lock or a shortage.
bool blames_the_batch(const Error& error);

void require_not_outdated(const QueuedBatch& batch);

// In which a batch holds its columns.
std::vector<Oid> types_of(const BatchHeader& header);

// Each row as a JSON object. The checksum is not checked.
Rows rows_as_json(const QueuedBatch& batch);

}  // namespace cleave::extension
