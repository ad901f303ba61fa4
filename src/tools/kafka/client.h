#pragma once

#include <librdkafka/rdkafka.h>

#include <map>
#include <memory>
#include <string>

namespace cleave::kafka {

// librdkafka's properties and their values.
using Settings = std::map<std::string, std::string>;

struct Release {
  void operator()(rd_kafka_conf_t* configuration) const { rd_kafka_conf_destroy(configuration); }
  void operator()(rd_kafka_t* client) const { rd_kafka_destroy(client); }
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
  void operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
  void operator()(const rd_kafka_metadata_t* answer) const { rd_kafka_metadata_destroy(answer); }
  void operator()(rd_kafka_topic_partition_list_t* list) const {
    rd_kafka_topic_partition_list_destroy(list);
  }
};

template <class Object>
using Handle = std::unique_ptr<Object, Release>;

// Throws for a setting that librdkafka does not take. Its log goes to the program's.
Handle<rd_kafka_conf_t> configuration(const Settings& settings);
Handle<rd_kafka_t> new_client(rd_kafka_type_t type, Handle<rd_kafka_conf_t> made);

// How long brokers may take over a question.
inline constexpr int kAnswerMs = 5000;

// Whether the brokers have answered that this client has no right.
bool is_refusal(rd_kafka_resp_err_t code);
// Throws unless the code is success: with state 42501 for a refusal, and else as for an outage.
void require(rd_kafka_resp_err_t code, std::string_view topic = {});

}  // namespace cleave::kafka
