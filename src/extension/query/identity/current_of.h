#pragma once

// WHERE CURRENT OF. The server asks the cursor about each shard, and fails if it does not read that
// one, or reads several in order. It also loses a row that has changed shard.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace cleave::extension {

// One version of a row.
struct RowPlace {
  Oid shard;
  ItemPointerData place;
};

// Points the write's scans at the cursor's row. If there is none, the server says why.
void resolve_current_of(ModifyTableState* write);

// Once a transaction has opened a cursor, it must remember where its rows have gone.
void note_cursor();
bool has_had_cursor();
void note_crossing(const RowPlace& from, const RowPlace& to, CommandId command);

}  // namespace cleave::extension
