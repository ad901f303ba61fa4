#include "tools/stream/shutdown_watch.h"

#include <libpq-fe.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "core/pq/dial.h"

namespace cleave::stream {
namespace {

constexpr std::chrono::seconds kPeriod{1};

}  // namespace

ShutdownWatch::ShutdownWatch(pq::Address address, const pq::Connection& sender) {
  // Of several hosts, the one that was reached.
  address["host"] = PQhost(sender.native());
  address["hostaddr"] = PQhostaddr(sender.native());
  address["port"] = PQport(sender.native());
  address["connect_timeout"] = "2";
  // libpq closes its descriptor on a failure, and the number may then be another connection's.
  const int socket = dup(PQsocket(sender.native()));
  thread_ = std::jthread([this, socket, server = std::move(address)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    while (!sleeper.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) {
      if (!settled_.exchange(false) && pq::refuses_connections(server)) {
        shutdown(socket, SHUT_RDWR);
        break;
      }
    }
    close(socket);
  });
}

}  // namespace cleave::stream
