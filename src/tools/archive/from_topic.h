#pragma once

#include "tools/archive/archive.h"
#include "tools/kafka/client.h"

namespace cleave::archive {

struct TopicSource {
  std::string brokers;
  std::string topic;
  kafka::Settings settings;
  // Whether to go on from the oldest message when Kafka no longer has the next one.
  bool skip_missing = false;
  bool drain = false;
  // How long the brokers may stay out of reach. For ever when empty.
  std::optional<Duration> patience;
  // Where messages have their time, if not in one of the usual fields.
  std::optional<std::string> time_field;
};

// When the waiter throws program::Stopped, it commits what it has read, and rethrows.
void archive_topic(const TopicSource& source, const Output& output, pq::Waiter& waiter);

}  // namespace cleave::archive
