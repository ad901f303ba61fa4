#pragma once

// An INSERT that asks for nothing back sends its rows in batches, and does not wait for each.
// With cleave.async_insert, it puts them into the queue.

#include "extension/pg/steps.h"
#include "extension/query/stub/remote_heap.h"

namespace cleave::extension {

void with_buffered_rows(const QueryDesc* query, Proceed proceed);

// The same for work outside the executor, which inserts under this command id.
void buffering_rows(Oid table, CommandId command, const std::function<void()>& insert);

// False if the row must be inserted at once.
bool buffer_rows(Relation stub, std::span<TupleTableSlot*> rows, CommandId command);

}  // namespace cleave::extension
