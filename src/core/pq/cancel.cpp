#include "core/pq/cancel.h"

#include <libpq-fe.h>

#include <array>
#include <csignal>
#include <future>
#include <system_error>
#include <thread>

namespace cleave::pq {
namespace {

// A new thread inherits the mask, and a server's signal handlers must run in its own thread.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

// PQcancel() blocks until the server answers, which a frozen one never does, and libpq has no other
// way before version 17. So it runs in a thread that can be left behind, and that shares nothing.
bool cancel(const Connection& connection, Deadline deadline) {
  const std::shared_ptr<PGcancel> request(PQgetCancel(connection.native()), PQfreeCancel);
  if (!request) return false;
  std::packaged_task<bool()> send([request] {
    std::array<char, 256> reason{};
    return PQcancel(request.get(), reason.data(), reason.size()) == 1;
  });
  std::future<bool> taken = send.get_future();
  try {
    const SignalsBlocked blocked;
    std::thread(std::move(send)).detach();
  } catch (const std::system_error&) {
    return false;
  }
  return taken.wait_until(deadline) == std::future_status::ready && taken.get();
}

}  // namespace cleave::pq
