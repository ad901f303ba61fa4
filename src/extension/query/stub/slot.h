#pragma once

#include "extension/cluster/node/stored_row.h"
#include "extension/pg/tuple/values.h"

extern "C" {
#include "executor/tuptable.h"
}

namespace cleave::extension {

// A virtual slot that also knows the row's xmin, which foreign keys and ON CONFLICT ask for.
const TupleTableSlotOps* stub_slot_operations();

// The slot points at the values; it does not copy them.
void store_row(TupleTableSlot* slot, const RowValues& values, Oid stub,
               const remote::RowStamp& stamp);

// For a row that the current transaction has just written there.
void mark_as_written(TupleTableSlot* slot, Oid stub, ItemPointerData place, TransactionId creator);

}  // namespace cleave::extension
