#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "tools/sync/state.h"

namespace httplib {
class Server;
}

namespace cleave::sync {

// Answers /, /SOURCE and /metrics over HTTP for as long as it lives.
class StateServer {
 public:
  // Throws when it cannot listen.
  StateServer(const Config& config, const StateBoard& board);
  StateServer(const StateServer&) = delete;
  StateServer& operator=(const StateServer&) = delete;
  ~StateServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace cleave::sync
