#pragma once

// An INSERT that asks for nothing back sends its rows in batches, and does not wait for each.

#include "server/stub/remote_heap.h"

namespace cleave::server {

// Call while the library is preloaded.
void install_row_holding();

// False if the row must be inserted at once.
bool hold_row(Relation stub, TupleTableSlot* row, CommandId command);

}  // namespace cleave::server
