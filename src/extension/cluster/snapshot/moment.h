#pragma once

// What the coordinator tells workers about its transactions.

#include "core/base/sql.h"
#include "extension/cluster/node/protocol.h"
#include "extension/pg/steps.h"

struct SnapshotData;

namespace cleave::extension {

// Of an MVCC snapshot that the current transaction keeps registered or active.
remote::Moment moment_of(const SnapshotData* snapshot);

// As of now. Its horizon may be a few milliseconds old.
remote::Sender own_sender();

// Has a worker forget what no snapshot needs any more, so that VACUUM can go on there. The caller
// must read no worker's rows under the snapshots that it has now.
Sql statement_for_horizon();

// These two steps tell how old a snapshot can be.
void note_start_of_query(QueryDesc* query, int flags);
void note_snapshot_import(Statement& statement);

}  // namespace cleave::extension
