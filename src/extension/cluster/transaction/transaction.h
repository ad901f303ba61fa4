#pragma once

// Extends the current transaction, with its savepoints, to workers.
//
// One that wrote on a single node commits there. Otherwise each worker that wrote prepares, and the
// coordinator's own commit decides.

#include "extension/cluster/node/link.h"
#include "extension/cluster/node/protocol.h"
#include "extension/pg/steps.h"
#include "extension/pg/transaction.h"

namespace cleave::extension {

// The link, inside the current transaction and subtransaction.
Link& join(NodeId node, Access access);
// For work of an outer subtransaction, which must come before all work of inner ones.
Link& join(NodeId node, Access access, int nest_level);

// The link outside any transaction, for a request that commits by itself. Null when the current
// transaction has used a worker or written here, or is not READ COMMITTED.
Link* link_for_lone_request(NodeId node);

// Gives the transaction the id by which workers know it. That is no write on this node.
void take_transaction_id();
// Nor does the WAL tell of a write to an unlogged or temporary table, so these steps do.
void note_unlogged_writes(const QueryDesc* query);
void note_unlogged_copy(Statement& statement);

// Of the current transaction.
bool has_written_on_workers();

// The steps of a transaction's end, and of a subtransaction's.
void commit_or_prepare_on_workers();
void note_commit_for_workers();
void complete_on_workers();
void drop_cancel_of_commit();
void roll_back_on_workers();
void refuse_prepare_with_workers();
void release_on_workers();
void roll_back_to_on_workers();

}  // namespace cleave::extension
