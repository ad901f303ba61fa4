#include "driver/cable.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace cleave::test {
namespace {

sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(port);
  return address;
}

int new_socket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

}  // namespace

Cable::Wire::Wire(int from, int to, std::atomic<std::int64_t>& counter)
    : client(from),
      server(to),
      round_trips(&counter),
      requests([this] { carry(client, server); }),
      replies([this] { carry(server, client); }) {}

Cable::Wire::~Wire() {
  cut();
  requests.join();
  replies.join();
  close(client);
  close(server);
}

void Cable::Wire::cut() {
  open = false;
  shutdown(client, SHUT_RDWR);
  shutdown(server, SHUT_RDWR);
}

void Cable::Wire::carry(int from, int to) {
  const int on = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  std::array<char, 16384> buffer{};
  for (ssize_t size = 0; (size = read(from, buffer.data(), buffer.size())) > 0;) {
    if (asked.exchange(from == client) && from == server) ++*round_trips;
    if (send(to, buffer.data(), size, MSG_NOSIGNAL) != size) break;
  }
  cut();
}

Cable::Cable(int server_port) : listener_(new_socket()) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* name = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, name, size) != 0 || listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, name, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "listen");
  }
  port_ = ntohs(address.sin_port);
  acceptor_ = std::thread([=, this] { serve(server_port); });
}

Cable::~Cable() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  close(listener_);
}

void Cable::serve(int server_port) {
  const sockaddr_in address = loopback(server_port);
  for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const int server = new_socket();
    const bool reached =
        connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    const std::scoped_lock lock(mutex_);
    wires_.remove_if([](const Wire& wire) { return !wire.open; });
    Wire& wire = wires_.emplace_back(client, server, round_trips_);
    if (!reached) wire.cut();
  }
}

void Cable::cut_one(std::size_t choice) {
  const std::scoped_lock lock(mutex_);
  wires_.remove_if([](const Wire& wire) { return !wire.open; });
  if (wires_.empty()) return;
  wires_.erase(std::next(wires_.begin(), static_cast<std::ptrdiff_t>(choice % wires_.size())));
}

void Cable::cut_all() {
  const std::scoped_lock lock(mutex_);
  wires_.clear();
}

}  // namespace cleave::test
