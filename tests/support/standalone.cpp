#include "support/standalone.h"

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

namespace cleave::test {

int run_on_server(const ServerOptions& options,
                  const std::function<bool(const Server&)>& body) noexcept {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  std::optional<Server> server;
  try {
    return body(server.emplace(options)) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const Error& error) {
    std::cerr << "ERROR:  " << error.message() << '\n';
    if (!error.detail().empty()) std::cerr << "DETAIL:  " << error.detail() << '\n';
    if (!error.hint().empty()) std::cerr << "HINT:  " << error.hint() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "ERROR:  " << error.what() << '\n';
  }
  if (server) std::cerr << log_excerpt(server->log());
  return EXIT_FAILURE;
}

}  // namespace cleave::test
