#pragma once

#include <librdkafka/rdkafka.h>

#include <map>
#include <memory>
#include <string>

namespace cleave::feed {

// librdkafka's properties and their values.
using KafkaSettings = std::map<std::string, std::string>;

struct KafkaRelease {
  void operator()(rd_kafka_conf_t* configuration) const { rd_kafka_conf_destroy(configuration); }
  void operator()(rd_kafka_t* client) const { rd_kafka_destroy(client); }
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
};

template <class Handle>
using KafkaHandle = std::unique_ptr<Handle, KafkaRelease>;

// Throws for a setting that librdkafka does not take. Its log goes to the program's.
KafkaHandle<rd_kafka_conf_t> kafka_configuration(const KafkaSettings& settings);
KafkaHandle<rd_kafka_t> kafka_client(rd_kafka_type_t type,
                                     KafkaHandle<rd_kafka_conf_t> configuration);

}  // namespace cleave::feed
