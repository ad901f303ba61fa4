#pragma once

// pg_upgrade copies the rows of cleave's catalog, but not all that they stand for.

#include "extension/pg/steps.h"

namespace cleave::extension {

// Puts that right, once for each upgrade. Needs a transaction.
void finish_upgrade();

// The last step of pg_upgrade visits every database with the rows in place, so the application
// never sees one that is unfinished.
void finish_upgrade_in_pg_upgrade(QueryDesc* query, int flags);

}  // namespace cleave::extension
