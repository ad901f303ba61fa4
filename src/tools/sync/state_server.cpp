#include "tools/sync/state_server.h"

#include <httplib.h>

#include "tools/format/json.h"
#include "tools/program/report.h"

namespace cleave::sync {
namespace {

constexpr int kNotFound = 404;
constexpr std::size_t kThreads = 4;

void refuse(httplib::Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(
      fmt::format("{{\"errorMessage\":{}}}\n", format::json_string(properties::as_utf8(message))),
      "application/json");
}

void answer(const StateBoard& board, const httplib::Request& request, httplib::Response& response) {
  std::string name = request.path.substr(request.path.starts_with('/') ? 1 : 0);
  if (name.ends_with('/')) name.pop_back();
  if (name == "metrics") {
    response.set_content(board.metrics(), "text/plain; version=0.0.4; charset=utf-8");
  } else if (const std::optional<std::string> json = board.json(
                 name.empty() ? std::nullopt : std::optional{name}, request.has_param("pretty"))) {
    response.set_content(*json + "\n", "application/json");
  } else {
    refuse(response, kNotFound, fmt::format("there is no source \"{}\"", name));
  }
}

}  // namespace

StateServer::StateServer(const Config& config, const StateBoard& board)
    : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The library's default lets a second process share the port.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server_->set_keep_alive_max_count(1).set_keep_alive_timeout(2).set_read_timeout(2);
  // Before routing, so that no request's body is ever read.
  server_->set_pre_routing_handler([&board](const auto& request, auto& response) {
    if (request.method == "GET" || request.method == "HEAD") {
      answer(board, request, response);
    } else {
      refuse(response, 405, "only GET is answered");
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  int port = config.state_port;
  if (port == 0) {
    port = server_->bind_to_any_port(config.state_address);
  } else if (!server_->bind_to_port(config.state_address, port)) {
    port = -1;
  }
  if (port < 0) {
    throw Error(sqlstate::kInUse, "the state server cannot listen on {} port {}",
                config.state_address, config.state_port)
        .with_hint("Set state.server.addr or state.server.port. Port 0 takes any free one.");
  }
  program::report_progress(fmt::format("state server on {} port {}", config.state_address, port));
  thread_ = std::jthread([this] {
    server_->listen_after_bind();
    ended_ = true;
  });
}

StateServer::~StateServer() {
  // stop() does nothing to a server that has yet to start.
  while (!ended_ && !server_->is_running()) std::this_thread::yield();
  server_->stop();
}

}  // namespace cleave::sync
