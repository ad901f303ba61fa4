#pragma once

#include <deque>
#include <optional>

#include "tools/program/retry.h"
#include "tools/stream/slot_reader.h"
#include "tools/stream/source.h"
#include "tools/stream/transcriber.h"

namespace cleave::stream {

// What the streams of all nodes share.
struct Surroundings {
  const Source& source;
  Session& coordinator;
  feed::Sink& sink;
  pq::Waiter& waiter;
  std::optional<Duration> patience;
  bool drain;
};

// Reads one node's slot into the sink, and confirms what the sink has delivered. It connects again
// by itself, and then goes on where it was.
class NodeStream {
 public:
  enum class Reading { on, to_end_of_transaction };

  NodeStream(NodeId node, const pq::Address& address, const Surroundings& surroundings);
  NodeStream(const NodeStream&) = delete;
  NodeStream& operator=(const NodeStream&) = delete;

  void set_address(const pq::Address& address);

  // Does a bounded share of work without waiting for changes. True when more is ready.
  bool step(Reading reading);
  // Call after the sink has sent. `last` if the run is about to end.
  void confirm(bool last);
  // Whether the server may be told of all that the sink has delivered.
  bool remembered() const { return !stream_ || remembered_ == delivered_; }
  // The slot must not be found beyond this.
  void expect_at_most(Lsn position) { bookmark_ = position; }
  // What to wait on before the next step.
  std::optional<pq::Watch> watch(Reading reading) const;

  bool connected() const { return stream_.has_value(); }
  bool in_transaction() const { return transcriber_.in_transaction(); }
  // Whether everything has been read that the node had committed when it was first reached.
  bool drained() const { return drain_target_ && received_ >= *drain_target_; }

  bool lacks_slot() const { return lacks_slot_; }
  // Whether a missing slot can no longer be explained by the node's being removed.
  bool needs_slot() const;
  // Accepts a slot that starts later than the last one ended.
  void expect_new_slot();

  // Returns once the node has recorded the confirmed position and freed the slot, or at the limit.
  void close(Deadline limit);

 private:
  // The node's position that is delivered once the sink has delivered so many records.
  struct Milestone {
    feed::Sink::Count records;
    Lsn position;
  };

  bool wants_to_read(Reading reading) const;
  void connect();
  void start(pq::Connection connection);
  bool read(Reading reading);
  void reach(Lsn position);
  void fail(const Error& error);
  void disconnect();

  NodeId node_;
  pq::Address address_;
  const Surroundings& around_;
  LazySession catalog_;
  Transcriber transcriber_;
  program::Retry retry_;
  std::optional<pq::Connection> connecting_;
  std::optional<SlotReader> stream_;
  Ticker heartbeat_;
  // Every transaction that ended by here is in the sink. Zero until the slot was first read.
  Lsn received_;
  Lsn delivered_;
  Lsn remembered_;
  std::optional<Lsn> bookmark_;
  std::deque<Milestone> milestones_;
  std::optional<Lsn> drain_target_;
  bool lacks_slot_ = false;
};

}  // namespace cleave::stream
