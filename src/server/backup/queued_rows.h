#pragma once

// What a session of pg_dump does about the insert queue. A dump that has cleave's catalog holds the
// batches that are left, as of its snapshot. Any other fails on a table that has some.

#include "server/bridge/guard.h"

extern "C" {
#include "nodes/nodes.h"
}

namespace cleave::server {

// Before the dump's transaction. Waits as long as the senders get on with what is queued now.
void let_queue_drain();

void note_imported_snapshot(const std::string& name);
// For each query that the dump plans.
void follow_dump_query(std::string_view text);
// For a COPY, or a cursor's declaration.
void require_no_rows_left_out(const Node* statement);

// False unless the dump reads all nodes as of one moment. It could otherwise have a batch, and then
// find its rows delivered.
bool dump_may_hold_batches();

// Call when the transaction ends.
void forget_queue_of_dump();

}  // namespace cleave::server
