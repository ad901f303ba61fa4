#pragma once

// Shows the coordinator's own serializable snapshot isolation what is read and written on workers.
// Every transaction has its id and its snapshot here, so one server sees all conflicts, also those
// in local tables, and workers need no more than REPEATABLE READ.
//
// The unit of a conflict is a hash of the distribution column, in a table. At other isolation
// levels these functions do nothing. They throw where the transaction cannot be serialized.

#include "core/shard/slice.h"
#include "extension/pg/scope.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// For callers that would have to work for their arguments.
bool conflicts_are_tracked();

// `relation` is a stub, which stands for its table, or a reference table. Without a key, any of the
// table's rows may be meant.
void track_read(Relation relation, std::optional<RowHash> key = std::nullopt);
void track_write(Relation relation, std::optional<RowHash> key = std::nullopt);

// Dropping a shard deletes its rows.
void track_dropped_stub(const ObjectEvent& event);

}  // namespace cleave::extension
