#include "support/free_port.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "support/sandbox.h"

namespace cleave::test {

// Below the range of outgoing connections, which could take the port while the server restarts.
int free_port() {
  std::random_device random;
  for (;;) {
    const int port = std::uniform_int_distribution(10'000, 19'999)(random);
    // A stopped server does not hold its port, so the programs that share a sandbox note theirs.
    if (!std::filesystem::create_directories(sandbox() / "ports" / std::to_string(port))) continue;
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(port);
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool bound = bind(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
    const int failure = errno;
    close(probe);
    if (bound) return port;
    if (failure != EADDRINUSE) throw std::system_error(failure, std::generic_category(), "bind");
  }
}

}  // namespace cleave::test
