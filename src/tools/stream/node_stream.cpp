#include "tools/stream/node_stream.h"

#include <thread>

#include "tools/program/report.h"
#include "tools/program/stop.h"
#include "tools/stream/slots.h"

namespace cleave::stream {
namespace {

constexpr int kMessagesPerStep = 1000;
// A server sends each change by itself, and would have to wake a reader that waits for each. So
// one that has caught up rests, but for less time than it takes to fill a socket's buffer.
constexpr std::chrono::microseconds kGathering{200};
constexpr Milliseconds kHeartbeat{200};
// A worker that is being removed fails in many ways before the coordinator stops listing it.
constexpr std::chrono::seconds kRemoval{5};
// The sender of a run that was killed lets go of the slot sooner. Another stream's does not.
constexpr std::chrono::seconds kHandover{10};

}  // namespace

NodeStream::NodeStream(NodeId node, const pq::Address& address, const Surroundings& surroundings)
    : node_(node),
      address_(address),
      around_(surroundings),
      catalog_(address, around_.waiter),
      transcriber_(node, around_.source, catalog_, around_.coordinator, around_.sink),
      retry_(fmt::format("node {}", node.value()), around_.patience),
      heartbeat_(kHeartbeat) {}

void NodeStream::set_address(const pq::Address& address) {
  if (std::exchange(address_, address) == address) return;
  program::report_progress(fmt::format("node {} has a new address", node_.value()));
  catalog_ = LazySession(address, around_.waiter);
  disconnect();
}

bool NodeStream::step(Reading reading) {
  try {
    if (!stream_ && reading == Reading::on && retry_.due()) connect();
    return stream_ && read(reading);
  } catch (const Error& error) {
    fail(error);
    return false;
  } catch (const program::Stopped&) {
    // A message may be half dealt with, so nothing after it may be read.
    disconnect();
    throw;
  }
}

void NodeStream::connect() {
  if (!connecting_) {
    connecting_.emplace(pq::for_replication(address_), around_.waiter,
                        pq::Connection::Unfinished{});
  }
  if (connecting_->established()) start(*std::exchange(connecting_, std::nullopt));
}

void NodeStream::start(pq::Connection connection) {
  const Source& source = around_.source;
  prepare_session(connection);
  check_is_node(connection, node_);
  lacks_slot_ = !slot_position(connection, source.slot);
  if (around_.drain && !drain_target_) drain_target_ = drain_point(connection);
  const bool first = received_ == Lsn{};
  stream_.emplace(SlotReader::Options{.address = address_,
                                      .slot = source.slot,
                                      .publication = source.publication,
                                      .start = received_,
                                      .confirmed = first ? bookmark_ : std::optional{received_},
                                      .remedy = start_over_hint(source.slot)},
                  std::move(connection), catalog_, around_.waiter);
  if (!first) return;
  received_ = delivered_ = stream_->resumed_at();
  program::report_progress(
      fmt::format("following node {} from {}", node_.value(), received_.text()));
}

bool NodeStream::wants_to_read(Reading reading) const {
  return !around_.sink.full() && (reading == Reading::on || in_transaction());
}

bool NodeStream::read(Reading reading) {
  for (int count = 0; count < kMessagesPerStep; ++count) {
    if (!wants_to_read(reading)) return false;
    if (transcriber_.committing()) {
      if (const std::optional<Lsn> end = transcriber_.finish()) reach(*end);
      continue;
    }
    const std::optional<pq::ChangeSource::Event> event = stream_->read(Deadline{});
    if (!event) {
      if (count > 0) std::this_thread::sleep_for(kGathering);
      return false;
    }
    if (!event->message) {
      if (!in_transaction()) reach(event->position);
    } else {
      transcriber_.take(*event->message, event->position);
    }
  }
  return true;
}

void NodeStream::reach(Lsn position) {
  // Not on connecting, nor while the server reads old WAL again: the same error may lie ahead.
  if (position > received_ || (position == received_ && retry_.was_transient())) retry_.succeeded();
  if (position <= received_) return;
  received_ = position;
  const feed::Sink::Count records = around_.sink.written();
  if (!milestones_.empty() && milestones_.back().records == records) milestones_.pop_back();
  milestones_.push_back({records, position});
}

void NodeStream::confirm(bool last) {
  while (!milestones_.empty() && milestones_.front().records <= around_.sink.delivered()) {
    delivered_ = milestones_.front().position;
    milestones_.pop_front();
  }
  if (!stream_) return;
  remembered_ = node_ == kCoordinator ? around_.sink.remember(delivered_, last) : delivered_;
  try {
    // A bookmark from an earlier run can be ahead of what this one has delivered.
    remembered_ = std::min(remembered_, delivered_);
    stream_->confirm(remembered_);
    // Also while the sink is full, or the server would take this client for dead.
    if (heartbeat_.due()) stream_->ask_position();
  } catch (const Error& error) {
    fail(error);
  }
}

std::optional<pq::Watch> NodeStream::watch(Reading reading) const {
  if (connecting_ && reading == Reading::on) return connecting_->watch();
  if (stream_ && wants_to_read(reading)) return stream_->watch();
  return std::nullopt;
}

void NodeStream::fail(const Error& error) {
  disconnect();
  // The sink's errors are not the node's.
  if (error.state().in_class_of(feed::kUndeliverable)) throw Error(error);
  std::optional<Duration> limit;
  if (error.state() == sqlstate::kInUse && received_ == Lsn{}) limit = kHandover;
  if (!program::is_transient(error)) {
    if (node_ == kCoordinator) limit = Duration::zero();
    // What to do about a worker's missing slot is for the coordinator to say.
    if (node_ != kCoordinator && !lacks_slot_) limit = kRemoval;
  }
  retry_.failed(error, limit);
}

void NodeStream::disconnect() {
  connecting_.reset();
  stream_.reset();
  transcriber_.interrupt();
}

bool NodeStream::needs_slot() const {
  return lacks_slot_ && (received_ == Lsn{} || retry_.failing_for() >= kRemoval);
}

void NodeStream::expect_new_slot() {
  lacks_slot_ = false;
  received_ = Lsn{};
  milestones_.clear();
}

void NodeStream::close(Deadline limit) {
  if (!stream_) return;
  try {
    stream_->close(limit);
  } catch (const Error& error) {
    program::report_warning(
        fmt::format("node {} may send its last events again: {}", node_.value(), error.message()));
  }
  disconnect();
}

}  // namespace cleave::stream
