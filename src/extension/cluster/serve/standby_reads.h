#pragma once

// A standby of the coordinator knows a table as it was some time ago, and no lock of its own keeps
// the primary from truncating, rewriting or altering it here.

#include "extension/cluster/serve/context.h"

namespace cleave::extension {

enum class NewColumns : std::uint8_t { ignored, refused };

// Throws SQLSTATE 40001 if a standby asks, and its snapshot has the table with other storage or
// columns. The table must be locked.
void require_as_standby_knows_it(const Exchange& exchange, Oid table, NewColumns new_columns);

}  // namespace cleave::extension
