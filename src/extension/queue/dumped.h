#pragma once

// Batches go into a dump as rows of cleave_internal.dumped_batch. That table stays empty: pg_dump
// reads a function beside it, and its trigger puts what is restored into the queue.

#include "extension/pg/function.h"
#include "extension/queue/batch.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace cleave::extension {

// InvalidOid while the extension has no such table.
Oid table_of_dumped_batches();

// The function's result: the batches of these tables, under the statement's snapshot.
Datum return_dumped_batches(const Call& call, const std::vector<Oid>& tables);

// For a dump without that table. These are the lanes that have batches under the statement's
// snapshot, and whose rows may belong in the shard or plain table. Throws if one is broken.
std::vector<Lane> lanes_into(Oid relation);
// The function's result: those that do. Throws for a batch that could not be delivered as it is.
Datum return_queued_rows(const Call& call, Oid relation);
Error rows_left_out(Oid relation);

// As pg_restore --disable-triggers does to each table that it loads.
bool would_disable_restore_of_batches(const Node* statement);

}  // namespace cleave::extension
