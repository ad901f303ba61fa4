#pragma once

#include <optional>

#include "core/change/batch.h"
#include "core/load/loader.h"
#include "core/pq/replication.h"

namespace cleave::load {

// Feeds a replication stream to a loader, in merged batches of bounded size.
class Follower {
 public:
  // A batch is loaded when its footprint reaches this, even in the middle of a transaction.
  static constexpr std::size_t kBatchFootprint = std::size_t{16} << 20U;

  // The loader already has every transaction up to `loaded`. A process that runs several followers
  // gives their number, and their batches are that much smaller.
  Follower(pq::ChangeSource& source, Loader& loader, Lsn loaded, std::size_t followers = 1);

  // Loads every transaction that ended at or before the target, and begins no later one. Returns
  // false when the deadline comes first; a later call carries on from there.
  bool catch_up(Lsn target, Deadline deadline);

  Lsn loaded() const { return loaded_; }

 private:
  bool receive(Lsn target, Deadline deadline);
  bool absorb(const change::Message& message, Deadline deadline);
  bool hand_over(Deadline deadline);
  bool settle(Deadline deadline);

  pq::ChangeSource* source_;
  Loader* loader_;
  std::size_t full_at_;
  change::ChangeBatch batch_;
  // A message that is read but not merged: it lies past the target, or the batch was full.
  std::optional<change::Message> held_;
  bool in_source_transaction_ = false;
  bool loader_uncommitted_ = false;
  // Transactions that ended at or before these positions are merged, with the loader, and loaded.
  Lsn received_;
  Lsn handed_over_;
  Lsn loaded_;
};

}  // namespace cleave::load
