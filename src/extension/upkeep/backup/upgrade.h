#pragma once

// pg_upgrade copies the rows of cleave's catalog, but not all that they stand for.

namespace cleave::extension {

// Puts that right, once for each upgrade. Needs a transaction.
void finish_upgrade();

// Call while the library is preloaded by a server that pg_upgrade has started. Its last step visits
// every database with the rows in place, so the application never sees one that is unfinished.
void watch_for_end_of_upgrade();

}  // namespace cleave::extension
