#include "extension/cluster/node/probe.h"

#include <utility>

#include "extension/cluster/node/seat.h"
#include "extension/pg/process/background.h"

namespace cleave::extension {
namespace {

constexpr Milliseconds kReconnectInterval{200};

}  // namespace

void Probe::aim_at(const ClusterNode& node) {
  pq::Address address = address_of(node);
  address["application_name"] = "cleave maintenance";
  address["options"] += " -c log_statement=none -c jit=off";
  // No keepalive is sent while a question is unacknowledged. These are too small to fill a buffer.
  address.emplace("tcp_user_timeout", "10000");
  node_ = node;
  if (std::exchange(address_, address) != address) disconnect();
}

void Probe::ask(Sql statement, Handler handler, std::vector<SqlState> harmless) {
  if (!established_) return;
  questions_.push_back(
      {std::move(statement), std::move(handler), std::move(harmless), Clock::now()});
}

void Probe::advance() {
  const bool was_established = established_;
  while (const std::optional<Rows> rows = next_answer()) {
    const Handler handler = std::move(questions_.front().handler);
    questions_.pop_front();
    last_failure_.clear();
    handler(*rows);
  }
  if (established_ && !was_established && on_connect) on_connect(*this);
}

std::optional<Rows> Probe::next_answer() {
  try {
    if (!connection_ && Clock::now() >= next_attempt_) {
      connection_.emplace(address_, latch_waiter(), pq::Connection::Unfinished{});
    }
    established_ = connection_ && connection_->established();
    if (!established_ || questions_.empty()) return std::nullopt;
    if (!connection_->busy()) connection_->send(questions_.front().statement);
    return connection_->answered() ? std::optional{connection_->finish()} : std::nullopt;
  } catch (const Error& error) {
    if (!questions_.empty() && std::ranges::count(questions_.front().harmless, error.state()) > 0) {
      questions_.pop_front();
      return std::nullopt;
    }
    if (std::exchange(last_failure_, error.message()) != error.message()) {
      // The message has the worker's hint, if that refuses this server.
      note_if_found_behind(error);
      report(LOG,
             fmt::format("cleave's maintenance failed on {}, and will try again", node_.title()),
             error.message());
    }
    disconnect();
    next_attempt_ = after(kReconnectInterval);
    return std::nullopt;
  }
}

std::optional<pq::Watch> Probe::watch() const {
  return connection_ && !is_idle() ? std::optional{connection_->watch()} : std::nullopt;
}

Deadline Probe::due() const {
  if (!connection_) return next_attempt_;
  return !questions_.empty() && !connection_->busy() ? Deadline{} : kNever;
}

void Probe::disconnect() {
  connection_.reset();
  established_ = false;
  questions_.clear();
}

void attend(Probes& probes, Deadline deadline) {
  std::vector<pq::Watch> sockets;
  for (const auto& [id, probe] : probes) {
    deadline = std::min(deadline, probe.due());
    if (const std::optional<pq::Watch> socket = probe.watch()) sockets.push_back(*socket);
  }
  latch_waiter().wait(sockets, deadline);
  for (auto& [id, probe] : probes) probe.advance();
}

}  // namespace cleave::extension
