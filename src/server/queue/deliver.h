#pragma once

#include <span>

#include "server/queue/batch.h"

namespace cleave::server {

// Inserts the rows of batches with one header into the table as it is now, as their role.
void deliver(std::span<const QueuedBatch> batches);

// Each row as a JSON object. The checksum is not checked.
Rows rows_as_json(const QueuedBatch& batch);

}  // namespace cleave::server
