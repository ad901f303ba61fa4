#include "core/pq/waiter.h"

#include <poll.h>

#include <algorithm>
#include <vector>

namespace cleave::pq {
namespace {

pollfd to_pollfd(Watch watch) {
  const auto events = static_cast<short>(watch.for_writing ? POLLIN | POLLOUT : POLLIN);
  return {.fd = watch.socket, .events = events, .revents = 0};
}

class PlainWaiter final : public Waiter {
 public:
  void wait(std::span<const Watch> sockets, Deadline deadline) override {
    std::vector<pollfd> watched;
    for (const Watch& watch : sockets) watched.push_back(to_pollfd(watch));
    const Milliseconds left = std::clamp(std::chrono::ceil<Milliseconds>(deadline - Clock::now()),
                                         Milliseconds{0}, Milliseconds{60'000});
    poll(watched.data(), watched.size(), static_cast<int>(left.count()));
  }
};

}  // namespace

bool is_ready(Watch watch) {
  pollfd watched = to_pollfd(watch);
  return poll(&watched, 1, 0) > 0;
}

Waiter& plain_waiter() {
  static PlainWaiter waiter;
  return waiter;
}

}  // namespace cleave::pq
