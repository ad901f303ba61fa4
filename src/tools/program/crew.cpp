#include "tools/program/crew.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tools/program/stop.h"

namespace cleave::program {

Crew::Crew() : ended_(eventfd(0, EFD_CLOEXEC)) {
  if (ended_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
}

Crew::~Crew() {
  eventfd_write(ended_, 1);
  threads_.clear();
  close(ended_);
}

void Crew::start(std::function<void(pq::Waiter&)> work) {
  threads_.emplace_back([this, work = std::move(work)] {
    try {
      work(*this);
    } catch (const Stopped&) {
      return;
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    eventfd_write(ended_, 1);
  });
}

bool Crew::one_returned(pq::Waiter& waiter, Deadline deadline) {
  const pq::Watch ended{ended_};
  waiter.wait({&ended, 1}, deadline);
  if (!pq::is_ready(ended)) return false;
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return true;
}

void Crew::wait(std::span<const pq::Watch> sockets, Deadline deadline) {
  std::vector<pq::Watch> watched(sockets.begin(), sockets.end());
  watched.push_back({ended_});
  pq::plain_waiter().wait(watched, deadline);
  if (pq::is_ready({ended_})) throw Stopped();
}

}  // namespace cleave::program
