#pragma once

// Batches go into a dump as rows of cleave_internal.dumped_batch. That table stays empty: pg_dump
// reads a function beside it, and its trigger puts what is restored into the queue.

#include "server/bridge/function.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace cleave::server {

// InvalidOid while the extension has no such table.
Oid table_of_dumped_batches();

// The function's result: the batches of these tables, under the statement's snapshot.
Datum return_dumped_batches(const Call& call, const std::vector<Oid>& tables);

// As pg_restore --disable-triggers does to each table that it loads.
bool would_disable_restore_of_batches(const Node* statement);

}  // namespace cleave::server
