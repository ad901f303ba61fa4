#pragma once

// What a worker keeps for its coordinator during a transaction.

#include "extension/cluster/node/protocol.h"
#include "extension/cluster/snapshot/sight.h"
#include "extension/pg/scope.h"

extern "C" {
#include "utils/snapshot.h"
}

namespace cleave::extension {

// One request, and the answer being written.
struct Exchange {
  remote::Header header;
  ByteReader in;
  std::string out;

  // The role to run as.
  Oid role() const;
  ActAs act_as_caller() const { return ActAs(role(), header.search_path); }
  // Rows are stamped, and seen, by the coordinator's command ids, so a statement that comes as
  // many requests sees exactly what it would on one server.
  CommandId writes_as() const;
  // Valid until the request ends.
  Snapshot snapshot() const { return sight().snapshot; }
  const Sight& sight() const;
};

// Brackets statements that count their own commands: they see all earlier requests, and all later
// requests see them.
void before_own_commands();
void after_own_commands(const Exchange& exchange);

void release_snapshot(remote::Handle handle);
// Call when the transaction is about to commit.
void release_snapshots();

// These bracket each request.
void begin_request(const remote::Header& header);
void end_request(const remote::Header& header);
// The step after an abort, also of a subtransaction.
void end_failed_request();

// The last steps before a commit and a PREPARE. They note a coordinator's transaction in the
// ledger.
void post_commit();
void post_prepare();

}  // namespace cleave::extension
