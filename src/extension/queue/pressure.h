#pragma once

#include "core/base/session.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// Call while the library is preloaded.
void define_back_pressure();

// Returns once the table's queue is short enough for another statement's rows. Throws if it stays
// long.
void wait_for_room(Oid table, std::int64_t own_bytes);

// The row of cleave.stat_inserts.
Row insert_statistics();

}  // namespace cleave::extension
