#pragma once

#include <span>

#include "core/base/clock.h"

namespace cleave::pq {

// A socket to wait on. Reading is always of interest.
struct Watch {
  int socket;
  bool for_writing = false;
};

bool is_ready(Watch watch);

// Every wait of a connection goes through here, so that the host decides what may interrupt it:
// a server process watches its latch, and throws to give up.
class Waiter {
 public:
  virtual ~Waiter() = default;

  // Returns when a socket is ready or the deadline passes, and may return sooner.
  virtual void wait(std::span<const Watch> sockets, Deadline deadline) = 0;

  void sleep_until(Deadline deadline) {
    while (Clock::now() < deadline) wait({}, deadline);
  }
};

// Waits in poll(2), for programs outside the server.
Waiter& plain_waiter();

}  // namespace cleave::pq
