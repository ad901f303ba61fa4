#pragma once

#include "extension/queue/batch.h"

namespace cleave::extension {

// Stores a batch and adds it to the totals. SQL would cost more than a one-row INSERT itself does.
void append_batch(NodeId node, const QueuedBatch& batch);

// The value of cleave_internal.batch.columns.
Datum stored_columns_of(const BatchHeader& header);

}  // namespace cleave::extension
