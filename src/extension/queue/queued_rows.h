#pragma once

// What a session of pg_dump does about the insert queue. A dump that has cleave's catalog holds the
// batches of its snapshot. Any other reads their rows with those of the shards.

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace cleave::extension {

// Before the dump's transaction. Waits as long as the senders get on with what is queued now.
void let_queue_drain();

void note_imported_snapshot(const std::string& name);
// For each query that the dump plans.
void follow_dump_query(std::string_view text);

struct DumpStatement {
  PlannedStmt* planned;
  const char* text;
};

// A COPY or a cursor's declaration, or one that also reads the queued rows that the dump would
// otherwise lack. Throws if that cannot be done.
DumpStatement with_queued_rows(DumpStatement statement);

// False unless the dump reads all nodes as of one moment. It could otherwise have a batch, and then
// find its rows delivered.
bool dump_may_hold_batches();

// Call when the transaction ends.
void forget_queue_of_dump();

}  // namespace cleave::extension
