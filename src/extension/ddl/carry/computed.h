#pragma once

// New values of a column that only the coordinator can compute. They wait on each worker, by the
// places of their rows, for the ALTER TABLE that rewrites its shards.

#include "core/base/ids.h"
#include "core/base/sql.h"
#include "extension/pg/scope.h"

namespace cleave::extension {

// Before the statement runs here. `expression` is over the columns of `model`, which is the shard's
// table or one above it, and `column` is one of those.
void send_computed_values(Oid stub, Oid model, AttrNumber column, Node* expression);

// The expression by which a worker finds a row's value.
Sql computed_value(AttrNumber column, Oid type);

void discard_computed_values(NodeId node, Oid table);

}  // namespace cleave::extension
