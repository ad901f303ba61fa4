#pragma once

// The ledger's closed entries, of all databases, in the order in which they were closed. The latest
// are in shared memory, and those that an old snapshot still needs in temporary files.
// All but JournalFile need the ledger's lock.

#include <vector>

#include "extension/pg/guard.h"

extern "C" {
#include "access/transam.h"
}

namespace cleave::extension {

// Counts from one.
using JournalPosition = std::uint64_t;

// A coordinator's transaction on this node.
struct LedgerEntry {
  // Its id on the coordinator. Zero, which every snapshot sees, if that has restarted since.
  std::uint64_t transaction = 0;
  // Its place among this node's commits. Zero until it is found to have committed.
  std::uint64_t place = 0;
  // The last place that it may depend on.
  std::uint64_t follows = 0;
  Oid database = InvalidOid;
  // None if it only locked rows, or changed none.
  TransactionId local = InvalidTransactionId;
  // Above all ids that had committed here when it got its place, and again when it was closed.
  TransactionId local_xmax = InvalidTransactionId;
  int backend = 0;
  bool two_phase = false;
  bool has_subtransactions = false;

  // The rest is set when it is closed. No later entry has a local id below this.
  TransactionId local_xmin = InvalidTransactionId;
  // These two cover the database's earlier entries too. All had ended on the coordinator before it
  // gave out the first id.
  std::uint64_t ended_before = 0;
  std::uint64_t highest_followed = 0;
  JournalPosition previous = 0;
};

JournalPosition journal_start();
JournalPosition journal_end();

// Empty if the disk has no room for the older entries.
std::optional<JournalPosition> append_to_journal(const LedgerEntry& entry);
void drop_journal_before(JournalPosition position);

// Null if it is in a file.
const LedgerEntry* entry_in_memory(JournalPosition position);

// Keeps the file that it read last.
class JournalFile {
 public:
  // Null if the file has been dropped.
  const LedgerEntry* find(JournalPosition position);

 private:
  std::optional<std::uint64_t> number_;
  std::vector<LedgerEntry> entries_;
};

}  // namespace cleave::extension
