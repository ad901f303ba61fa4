#pragma once

#include <functional>

#include "support/server.h"

namespace cleave::test {

// The main function of a program that needs a server. Returns the exit status: failure when the
// body returns false or throws. An exception is shown with the end of the server's log.
int run_on_server(const ServerOptions& options,
                  const std::function<bool(const Server&)>& body) noexcept;

}  // namespace cleave::test
