#pragma once

#include "extension/pg/statement.h"

namespace cleave::extension {

// Call these before the statement runs here.
void cluster_on_workers(const Statement& statement);
void reindex_on_workers(const Statement& statement);

// Builds the workers' parts of an index that they have only declared, without blocking writers.
// The current transaction must not have used them.
void finish_index_on_workers(Oid index);

}  // namespace cleave::extension
