#include "support/mock_kafka.h"

#include <librdkafka/rdkafka_mock.h>

#include <stdexcept>

namespace cleave::test {
namespace {

constexpr int kTimeoutMs = 60'000;

void require_success(rd_kafka_resp_err_t code) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(code));
}

kafka::Handle<rd_kafka_t> quiet_client(rd_kafka_type_t type, kafka::Settings settings) {
  settings.emplace("log_level", "0");
  return kafka::new_client(type, kafka::configuration(settings));
}

std::optional<std::string> bytes_at(const void* start, std::size_t size) {
  if (start == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(start), size);
}

KafkaMessage copy_of(const rd_kafka_message_t& message) {
  KafkaMessage copy{bytes_at(message.key, message.key_len), bytes_at(message.payload, message.len),
                    message.partition};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return copy;
  for (std::size_t at = 0; at < rd_kafka_header_cnt(headers); ++at) {
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    require_success(rd_kafka_header_get_all(headers, at, &name, &value, &size));
    copy.headers[name] = bytes_at(value, size).value_or("");
  }
  return copy;
}

}  // namespace

void MockKafka::Release::operator()(rd_kafka_mock_cluster_s* cluster) const {
  rd_kafka_mock_cluster_destroy(cluster);
}

MockKafka::MockKafka()
    : host_(quiet_client(RD_KAFKA_PRODUCER, {})),
      cluster_(rd_kafka_mock_cluster_new(host_.get(), 1)) {
  if (!cluster_) throw std::runtime_error("cannot start the mock Kafka broker");
}

std::string MockKafka::brokers() const { return rd_kafka_mock_cluster_bootstraps(cluster_.get()); }

void MockKafka::set_up(bool up) {
  require_success(
      (up ? rd_kafka_mock_broker_set_up : rd_kafka_mock_broker_set_down)(cluster_.get(), 1));
}

void MockKafka::set_latency(int milliseconds) {
  require_success(rd_kafka_mock_broker_set_rtt(cluster_.get(), 1, milliseconds));
}

void MockKafka::refuse_next_batch(rd_kafka_resp_err_t code) {
  constexpr std::int16_t kProduceRequest = 0;
  rd_kafka_mock_push_request_errors_array(cluster_.get(), kProduceRequest, 1, &code);
}

void MockKafka::create_topic(const std::string& topic, int partitions) {
  require_success(rd_kafka_mock_topic_create(cluster_.get(), topic.c_str(), partitions, 1));
}

void MockKafka::produce(const std::string& topic, const std::vector<KafkaMessage>& messages) {
  const auto producer =
      quiet_client(RD_KAFKA_PRODUCER, {{"bootstrap.servers", brokers()},
                                       {"enable.idempotence", "true"},
                                       {"queue.buffering.max.messages", "10000000"}});
  const kafka::Handle<rd_kafka_topic_t> handle(
      rd_kafka_topic_new(producer.get(), topic.c_str(), nullptr));
  for (const auto& [key, value, partition, headers] : messages) {
    rd_kafka_headers_t* list = rd_kafka_headers_new(headers.size());
    for (const auto& [name, text] : headers) {
      rd_kafka_header_add(list, name.c_str(), -1, text.data(), std::ssize(text));
    }
    require_success(rd_kafka_producev(
        producer.get(), RD_KAFKA_VTYPE_RKT, handle.get(), RD_KAFKA_VTYPE_PARTITION, partition,
        RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_VALUE,
        value ? value->data() : nullptr, value ? value->size() : 0, RD_KAFKA_VTYPE_KEY,
        key ? key->data() : nullptr, key ? key->size() : 0, RD_KAFKA_VTYPE_HEADERS, list,
        RD_KAFKA_VTYPE_END));
  }
  require_success(rd_kafka_flush(producer.get(), kTimeoutMs));
}

std::vector<KafkaMessage> MockKafka::messages(const std::string& topic) const {
  const auto consumer = quiet_client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", brokers()},
                                                         {"allow.auto.create.topics", "true"},
                                                         {"enable.partition.eof", "true"},
                                                         {"fetch.wait.max.ms", "5"}});
  const kafka::Handle<rd_kafka_topic_t> handle(
      rd_kafka_topic_new(consumer.get(), topic.c_str(), nullptr));
  for (int partition = 0; partition < kPartitions; ++partition) {
    rd_kafka_consume_start(handle.get(), partition, RD_KAFKA_OFFSET_BEGINNING);
  }
  std::vector<KafkaMessage> found;
  rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
  for (int partition = 0; partition < kPartitions; ++partition) {
    rd_kafka_resp_err_t code = failure;
    while (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
          rd_kafka_consume(handle.get(), partition, kTimeoutMs), rd_kafka_message_destroy);
      code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR) found.push_back(copy_of(*message));
    }
    if (code != RD_KAFKA_RESP_ERR__PARTITION_EOF) failure = code;
    // The client cannot be destroyed while a partition is being read.
    rd_kafka_consume_stop(handle.get(), partition);
  }
  require_success(failure);
  return found;
}

}  // namespace cleave::test
