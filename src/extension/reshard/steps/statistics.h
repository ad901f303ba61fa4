#pragma once

// What the planner knows of a table's values, carried over so that no plan goes bad at a cutover.

#include "extension/pg/guard.h"

namespace cleave::extension {

// Both match columns by name, and work on tables and on indexes.
// ALTER COLUMN's SET STATISTICS and SET (...).
void copy_column_settings(Oid from, Oid to);
// Skips the columns that have statistics already.
void copy_statistics(Oid from, Oid to);

// Records the size of a table that was just loaded, unless an index build has. Not every version
// does so for a table without autovacuum.
void record_size(Oid table);

// Files a table's statistics as those of its partitions together, or as its own.
void file_statistics_as(bool partitioned, Oid table);

}  // namespace cleave::extension
