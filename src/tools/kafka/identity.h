#pragma once

#include <optional>
#include <set>

#include "tools/kafka/client.h"

namespace cleave::kafka {

// What offsets belong to. A part is empty where the brokers have none, as topics before Kafka 2.8.
struct TopicIdentity {
  std::string cluster;
  std::string topic;

  bool operator==(const TopicIdentity&) const = default;
};

// Of those of the topics that exist. For a client of any kind.
std::map<std::string, TopicIdentity> identify(rd_kafka_t* client,
                                              const std::set<std::string>& topics);

// Why offsets of `stored` mean nothing in `found`, as words to follow the topic's name. Empty when
// they hold. A part that was not stored matches any.
std::optional<std::string> mismatch(const TopicIdentity& stored, const TopicIdentity& found);

}  // namespace cleave::kafka
