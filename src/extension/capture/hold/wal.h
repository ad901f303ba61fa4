#pragma once

#include "core/base/lsn.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// The end of the last WAL record, which a WAL sender can reach once it is flushed.
Lsn end_of_wal();

// The end of the transaction's commit record, which lies after `from`, the end of some record.
// A slot must keep that WAL.
Lsn end_of_commit(TransactionId transaction, Lsn from);

}  // namespace cleave::extension
