#include "tools/kafka/identity.h"

#include <algorithm>
#include <span>
#include <vector>

#include "core/base/error.h"

namespace cleave::kafka {
namespace {

template <class Object>
auto owned(Object* object, void (*release)(Object*)) {
  return std::unique_ptr<Object, void (*)(Object*)>(object, release);
}

std::string cluster_of(rd_kafka_t* client) {
  char* text = rd_kafka_clusterid(client, kAnswerMs);
  if (text == nullptr) return {};
  std::string id = text;
  rd_kafka_mem_free(client, text);
  return id;
}

// Any can answer, and the controller, which would be asked, may be away or unknown.
std::int32_t some_broker(rd_kafka_t* client) {
  const rd_kafka_metadata_t* answer = nullptr;
  require(rd_kafka_metadata(client, 0, nullptr, &answer, kAnswerMs));
  const Handle<const rd_kafka_metadata_t> owner(answer);
  if (answer->orig_broker_id >= 0) return answer->orig_broker_id;
  if (answer->broker_cnt == 0) require(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN);
  return answer->brokers->id;
}

// As Kafka's own tools print it.
std::string text_of(const rd_kafka_Uuid_t* id) {
  if (rd_kafka_Uuid_most_significant_bits(id) == 0) return {};
  std::string text = rd_kafka_Uuid_base64str(id);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

}  // namespace

std::map<std::string, TopicIdentity> identify(rd_kafka_t* client,
                                              const std::set<std::string>& topics) {
  std::map<std::string, TopicIdentity> found;
  if (topics.empty()) return found;
  std::vector<const char*> names;
  names.reserve(topics.size());
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const auto wanted = owned(rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()),
                            rd_kafka_TopicCollection_destroy);
  const auto options = owned(rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS),
                             rd_kafka_AdminOptions_destroy);
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kAnswerMs, nullptr, 0);
  rd_kafka_AdminOptions_set_broker(options.get(), some_broker(client), nullptr, 0);
  const Handle<rd_kafka_queue_t> queue(rd_kafka_queue_new(client));
  rd_kafka_DescribeTopics(client, wanted.get(), options.get(), queue.get());
  const auto answer = owned(rd_kafka_queue_poll(queue.get(), -1), rd_kafka_event_destroy);
  require(answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
  std::size_t count = 0;
  const rd_kafka_TopicDescription_t** described = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(answer.get()), &count);
  const std::string cluster = cluster_of(client);
  for (const rd_kafka_TopicDescription_t* topic : std::span(described, count)) {
    const char* name = rd_kafka_TopicDescription_name(topic);
    const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    require(code, name);
    found[name] = {cluster, text_of(rd_kafka_TopicDescription_topic_id(topic))};
  }
  return found;
}

std::optional<std::string> mismatch(const TopicIdentity& stored, const TopicIdentity& found) {
  if (!stored.cluster.empty() && stored.cluster != found.cluster) {
    return fmt::format(R"(is in another Kafka cluster: "{}", and no longer "{}")", found.cluster,
                       stored.cluster);
  }
  if (!stored.topic.empty() && !found.topic.empty() && stored.topic != found.topic) {
    return fmt::format(R"(was made again: its id is "{}", and no longer "{}")", found.topic,
                       stored.topic);
  }
  return std::nullopt;
}

}  // namespace cleave::kafka
