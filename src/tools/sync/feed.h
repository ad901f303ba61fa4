#pragma once

#include "tools/kafka/time_order.h"
#include "tools/sync/crossings.h"
#include "tools/sync/intake.h"

namespace cleave::sync {

// One claimed topic on its way into its pipelines: one for Debezium, one per partition for Maxwell.
class Feed {
 public:
  // The bytes that wait for their turn in all of the source's feeds.
  struct Buffering {
    std::size_t bytes;
    std::size_t limit;

    // Each topic keeps to the limit, but many together may not.
    bool overflows() const { return bytes > limit + limit / 2; }
  };

  // With `ends`, it reads no further than those.
  Feed(const Context& context, const SourceConfig& source, const Claim& claim, const Stored& stored,
       std::optional<Positions> ends, Brokers& brokers, LoadQueue& queue);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  // True when a batch is ready for release().
  bool accept(kafka::Delivery delivery, Buffering buffering);
  // One message may free very many, which pass a few at a time so that batches load meanwhile.
  bool can_pass() const { return order_.can_take(); }
  void pass_some();
  // Settles meetings, and closes the batches that are due, or all.
  void tend(bool close_all, Buffering buffering);
  // A paused feed fetches nothing, and throws away what it had fetched.
  void set_paused(bool paused);
  bool has_ready() const { return !outbox_.empty(); }
  // Queues the closed batches, once the topic is known to be still the one that was claimed.
  void release();
  // Stops every pipeline, and drops what is not queued yet.
  void stop(const Error& cause);

  const kafka::TopicIdentity& identity() const { return identity_; }
  std::size_t partitions() const { return intake_of_.size(); }
  std::list<Intake>& intakes() { return intakes_; }
  bool paused() const { return paused_; }
  bool wants_more() const;
  // Whether a pipeline has as many batches queued as it may.
  bool backed_up() const;
  std::size_t buffered() const { return order_.bytes(); }
  // Of its batches, open and queued.
  std::size_t footprint() const;
  // Whether nothing is left to read or to load.
  bool finished();

 private:
  void rewind();
  void leave(const Intake& intake);
  std::size_t share_of(Buffering buffering) const;
  void hand_on(const kafka::Delivery& delivery);

  const Context& context_;
  Format format_;
  std::string topic_;
  kafka::TopicIdentity identity_;
  std::optional<Positions> ends_;
  kafka::Consumer& consumer_;
  LoadQueue& queue_;
  Fit fit_;
  Outbox outbox_;
  std::list<Intake> intakes_;
  // By partition.
  std::vector<Intake*> intake_of_;
  kafka::TimeOrder order_;
  Crossings crossings_;
  // Partitions that are too far ahead of the others to be fetched.
  std::set<Partition> ahead_;
  std::set<const Intake*> reading_;
  bool paused_ = false;
};

}  // namespace cleave::sync
