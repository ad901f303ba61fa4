#pragma once

// A worker's record of which local transaction is which of the coordinator's, for as long as some
// snapshot there may not see it. README.md in this folder gives the rules.
//
// An entry is open from just before its commit or PREPARE here, and is closed into the journal once
// it is known to have ended on both nodes.

#include "extension/cluster/node/protocol.h"
#include "extension/cluster/snapshot/journal.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// Call as soon as the server takes writes. Later calls do nothing.
void note_end_of_recovery();

// Call for each request. Throws if the sender is a coordinator that has since been started again.
void hear_from(const remote::Sender& sender);

// What the coordinator's transaction does here, as far as other snapshots must know.
enum class Deed : std::uint8_t { none, locks, commits, prepares };

// Notes the deed, and closes and forgets what the sender's words allow. Returns the last place
// among this node's commits: the current transaction can have met none later.
std::uint64_t post_to_ledger(const remote::Sender& sender,
                             const std::optional<remote::Moment>& moment, Deed deed);

// The same last place, for a transaction or subtransaction that is being aborted.
std::uint64_t last_place_at_abort();

// Also forgets the entries that are in files, for which a commit has no time.
void tidy_ledger(const remote::Header& word);

// The entries of this database that a moment may not see.
class Excerpt {
 public:
  // Throws SQLSTATE 40001 if the node has lost some. From here on this backend keeps their rows.
  // The moment must outlive it.
  explicit Excerpt(const remote::Moment& moment);

  std::span<const LedgerEntry> open() const { return std::span(entries_).first(open_); }
  // The open ones, and then the closed ones from the latest back. Returns the highest place that
  // one of those before them follows.
  std::uint64_t visit(const std::function<void(const LedgerEntry&)>& each) const;
  bool empty() const { return entries_.empty() && in_files_ == 0; }

 private:
  const remote::Moment* moment_;
  std::vector<LedgerEntry> entries_;
  std::size_t open_ = 0;
  // Where they go on, and where they end.
  JournalPosition in_files_ = 0;
  JournalPosition first_ = 0;
  std::uint64_t followed_earlier_ = 0;
};

void forget_dropped_database(const ObjectEvent& event);

}  // namespace cleave::extension
