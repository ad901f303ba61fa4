#pragma once

// Which backends wait for a worker, in shared memory, and the means to end such a wait.

#include "base/ids.h"
#include "pq/waiter.h"
#include "server/bridge/guard.h"

namespace cleave::server {

// Call while the library is preloaded.
void reserve_node_waits();

// One wait for a worker's answer. It throws a deadlock error once break_wait() is called for it.
class NodeWait final : public pq::Waiter {
 public:
  NodeWait() = default;
  NodeWait(const NodeWait&) = delete;
  NodeWait& operator=(const NodeWait&) = delete;
  ~NodeWait() override;

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;

 private:
  std::optional<Deadline> since_;
};

// Since when each waiting backend of this database has waited.
std::map<ProcessId, Deadline> node_waits();

// Does nothing if that wait has ended.
void break_wait(ProcessId backend, Deadline since);

}  // namespace cleave::server
