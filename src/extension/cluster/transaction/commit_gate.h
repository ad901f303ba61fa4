#pragma once

// Lets a restore point be made while nothing that spans nodes is being committed. There is one gate
// for the whole server, since a server is recovered as a whole. While it is open, passing it is an
// atomic addition.

#include "core/base/clock.h"

namespace cleave::extension {

// Call before a worker is asked to prepare or commit. Until the current transaction has ended, the
// gate does not close.
void pass_commit_gate();

// For a request that commits by itself, however long it runs. All that it can depend on of other
// nodes came before this call, so it may commit on either side of a later point.
void await_open_commit_gate();

// Only one may exist on the server at a time.
class ClosedCommitGate {
 public:
  // Holds up new commits, and waits that long for those that are under way.
  explicit ClosedCommitGate(Duration patience);
  ClosedCommitGate(const ClosedCommitGate&) = delete;
  ClosedCommitGate& operator=(const ClosedCommitGate&) = delete;
  ~ClosedCommitGate();

  // Whether they have all ended, and no other has begun since. The gate opens by itself at the
  // deadline, so that a process that is stuck holds up nobody.
  bool has_held() const { return is_clear_ && Clock::now() < deadline_; }
  Deadline deadline() const { return deadline_; }

 private:
  Deadline deadline_;
  bool is_clear_ = false;
};

}  // namespace cleave::extension
