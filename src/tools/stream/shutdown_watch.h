#pragma once

#include <atomic>
#include <thread>

#include "core/pq/connection.h"

namespace cleave::stream {

// A server that shuts down waits until each client of a slot has confirmed everything. This cuts
// the connection instead. It has a thread, as the client may be stuck on its destination.
class ShutdownWatch {
 public:
  // Must not outlive the connection.
  ShutdownWatch(pq::Address address, const pq::Connection& sender);

  // The client has just read and confirmed all there is, so the server need not be asked.
  void note_settled() { settled_.store(true, std::memory_order_relaxed); }

 private:
  std::atomic<bool> settled_ = false;
  std::jthread thread_;
};

}  // namespace cleave::stream
