#include "tools/archive/outages.h"

#include "tools/program/retry.h"
#include "tools/program/stop.h"

namespace cleave::archive {
namespace {

class NotingWaiter final : public pq::Waiter {
 public:
  explicit NotingWaiter(pq::Waiter& waiter) : waiter_(waiter) {}

  bool stopped() const { return stopped_; }

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override {
    try {
      waiter_.wait(sockets, deadline);
    } catch (const program::Stopped&) {
      stopped_ = true;
      throw;
    }
  }

 private:
  pq::Waiter& waiter_;
  bool stopped_ = false;
};

}  // namespace

void through_outages(Output output, std::optional<Duration> patience, pq::Waiter& waiter,
                     const std::function<void(const Output&, pq::Waiter&)>& run) {
  // Before any commit, it is more likely a mistake than an outage.
  std::optional<Duration> limit = std::chrono::seconds{5};
  NotingWaiter noting(waiter);
  program::Retry retry("the store", patience);
  output.on_commit = [&] {
    limit.reset();
    retry.succeeded();
  };
  for (;; waiter.sleep_until(retry.next_attempt())) {
    try {
      return run(output, noting);
    } catch (const Error& error) {
      if (error.state() != kStoreAway) throw;
      retry.failed(error, limit);
    }
    // The failure may have been that of the last commit, after a stop.
    if (noting.stopped()) throw program::Stopped();
  }
}

}  // namespace cleave::archive
