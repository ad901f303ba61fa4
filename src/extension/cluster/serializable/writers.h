#pragma once

// Which serializable transactions have written which keys on workers. In a heap the rows tell a
// reader that. This record has a fixed size, so it may name a transaction too many, but never one
// too few.

#include "core/shard/slice.h"
#include "extension/pg/guard.h"

extern "C" {
#include "utils/snapshot.h"
}

namespace cleave::extension {

// A table's rows whose distribution column has this hash, or without one, all of them.
struct KeyRows {
  Oid table;
  std::optional<RowHash> key;
};

// Gives the current transaction an id, if it has none.
void record_writer(const KeyRows& rows);

// Top-level transactions that the snapshot does not see, and that may have written any of the rows.
// `snapshot` is the transaction's. One that is too old to be on record is given only once.
void for_each_unseen_writer(const KeyRows& rows, Snapshot snapshot,
                            const std::function<void(TransactionId)>& visit);

}  // namespace cleave::extension
