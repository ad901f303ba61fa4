#include "tools/program/stop.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <vector>

namespace cleave::program {
namespace {

// A byte for each signal. Unlike a flag, it also ends a poll that begins just after the signal.
std::array<int, 2> signal_pipe;

void note_signal(int /*number*/) {
  const int saved = errno;
  [[maybe_unused]] const ssize_t written = write(signal_pipe[1], "", 1);
  errno = saved;
}

class StoppableWaiter final : public pq::Waiter {
 public:
  StoppableWaiter() {
    if (pipe2(signal_pipe.data(), O_NONBLOCK | O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    }
    std::signal(SIGTERM, note_signal);
    std::signal(SIGINT, note_signal);
    std::signal(SIGPIPE, SIG_IGN);
  }

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override {
    std::vector<pq::Watch> watched(sockets.begin(), sockets.end());
    watched.push_back({signal_pipe[0]});
    pq::plain_waiter().wait(watched, deadline);
    char byte = 0;
    if (read(signal_pipe[0], &byte, 1) == 1) throw Stopped();
  }
};

}  // namespace

pq::Waiter& stoppable_waiter() {
  static StoppableWaiter waiter;
  return waiter;
}

}  // namespace cleave::program
