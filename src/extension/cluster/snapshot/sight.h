#pragma once

// A worker's snapshot that shows what one of the coordinator's does.

#include "extension/cluster/node/protocol.h"

extern "C" {
#include "access/transam.h"
}

struct SnapshotData;

namespace cleave::extension {

struct Sight {
  // Registered with the transaction's resource owner.
  SnapshotData* snapshot = nullptr;
  // The oldest transaction that it hides although that has committed here, if any.
  TransactionId oldest_hidden = InvalidTransactionId;
  // Whether it took many of the ledger's entries to make.
  bool was_costly = false;
};

// Waits for the prepared transactions that the moment sees. One-phase commits up to the place `met`
// are shown even if it does not.
Sight sight_at(const remote::Moment& moment, std::uint64_t met);

// Waits likewise, and shows all that has committed here.
Sight latest_sight(const remote::Moment& moment);

// The caller gives it a command id.
SnapshotData* registered_copy(SnapshotData* snapshot);

}  // namespace cleave::extension
