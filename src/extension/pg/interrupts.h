#pragma once

// For waits that a cancel, a timeout or a termination must end, but not with an error.

#include "core/pq/waiter.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// Whether one of those waits to be acted on.
bool is_interrupted();

class HeldInterrupts {
 public:
  HeldInterrupts() : before_(InterruptHoldoffCount) { InterruptHoldoffCount = before_ + 1; }
  HeldInterrupts(const HeldInterrupts&) = delete;
  HeldInterrupts& operator=(const HeldInterrupts&) = delete;
  ~HeldInterrupts() { InterruptHoldoffCount = before_; }

 private:
  std::uint32_t before_;
};

// For a long wait with interrupts held. Throws an Error in place of waiting once is_interrupted(),
// and does the chores for which the server interrupts a process too.
class UntilInterrupted final : public pq::Waiter {
 public:
  explicit UntilInterrupted(pq::Waiter& inner) : inner_(inner) {}
  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;

 private:
  pq::Waiter& inner_;
};

// For the clean-up after a transaction, which must not call the server. Throws an Error in place of
// waiting from a moment after it has first found is_interrupted().
class ImpatientWaiter final : public pq::Waiter {
 public:
  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;

 private:
  Deadline gives_up_ = kNever;
};

// The server stops a statement's timer before it commits, since a commit of its own cannot hang on
// another machine. This is how long each stage of a commit may wait for one.
std::optional<Milliseconds> commit_timeout();

// In this scope commit_timeout() acts as a statement timeout.
class CommitTimer {
 public:
  CommitTimer();
  CommitTimer(const CommitTimer&) = delete;
  CommitTimer& operator=(const CommitTimer&) = delete;
  ~CommitTimer();

 private:
  bool runs_;
};

// Call after a commit. A cancel that came too late for it would fail the statement all the same.
void drop_late_cancel();

// Reports it as FATAL.
[[noreturn]] void end_session(const Error& error);

}  // namespace cleave::extension
