#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// Gives the shard the table's grants of SELECT, on itself and on its columns, and its row-security
// flags. A shard has no policies, so whoever is subject to the table's sees no row in it directly.
// Writes only the catalog rows that differ, and makes them visible to the next command.
void mirror_access(Oid table, Oid shard);

}  // namespace cleave::extension
