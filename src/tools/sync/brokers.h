#pragma once

#include <functional>

#include "tools/kafka/consumer.h"
#include "tools/sync/pipeline.h"

namespace cleave::sync {

// A source's Kafka, for its reading thread.
class Brokers {
 public:
  Brokers(const Context& context, const SourceConfig& source, pq::Waiter& waiter);

  kafka::Consumer& consumer() { return consumer_; }
  pq::Waiter& waiter() { return waiter_; }

  // Tries until an outage is over or has lasted too long. Meanwhile the source shows as down.
  void patiently(const std::function<void()>& attempt);
  Positions ends_of(const std::string& topic);
  // Shows a topic's messages from these offsets, or from the oldest, until `visit` returns false
  // or Kafka has no more. The source's own reading stays where it is.
  void scan(const std::string& topic, const Positions& from,
            const std::function<bool(const kafka::Delivery&)>& visit);

 private:
  const Context& context_;
  const SourceConfig& source_;
  pq::Waiter& waiter_;
  kafka::Consumer consumer_;
};

}  // namespace cleave::sync
