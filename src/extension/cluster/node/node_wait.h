#pragma once

// Which backends wait for a worker, in shared memory, and the means to end such a wait.

#include "core/base/ids.h"
#include "core/pq/waiter.h"
#include "extension/pg/guard.h"

struct WaitEventSet;

namespace cleave::extension {

// Waits until one connection can be read, or the latch is set. The kernel's side of this is kept
// between waits, because setting it up costs more than the wait. Replace it with the connection.
class AnswerEvents {
 public:
  void wait(int socket);

 private:
  std::shared_ptr<WaitEventSet> events_;
};

// One wait for a worker's answer. It throws a deadlock error once break_wait() is called for it.
class NodeWait final : public pq::Waiter {
 public:
  explicit NodeWait(AnswerEvents& answer) : answer_(answer) {}
  NodeWait(const NodeWait&) = delete;
  NodeWait& operator=(const NodeWait&) = delete;
  ~NodeWait() override;

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;

 private:
  AnswerEvents& answer_;
  std::optional<Deadline> since_;
};

// Since when each waiting backend of this database has waited.
std::map<ProcessId, Deadline> node_waits();

// Does nothing if that wait has ended.
void break_wait(ProcessId backend, Deadline since);

}  // namespace cleave::extension
