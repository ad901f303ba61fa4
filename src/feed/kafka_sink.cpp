#include "feed/kafka_sink.h"

#include <array>

namespace cleave::feed {
namespace {

constexpr std::size_t kBytesUnderWay = 16U << 20U;
constexpr std::chrono::seconds kFirstAnswer{10};
constexpr int kMetadataTimeoutMs = 2000;

kafka::Settings producer_settings(const std::string& brokers, kafka::Settings settings) {
  const kafka::Settings fixed{
      {"bootstrap.servers", brokers},
      {"enable.idempotence", "true"},
      // Otherwise the messages behind one that is refused would still arrive.
      {"enable.gapless.guarantee", "true"},
      // That guarantee does not cover a message that expires, so the sink keeps the time itself.
      {"message.timeout.ms", "0"},
      {"delivery.timeout.ms", "0"},
      {"delivery.report.only.error", "false"},
      // The sink bounds the queue itself.
      {"queue.buffering.max.messages", "10000000"},
      {"queue.buffering.max.kbytes", "2097151"},
  };
  for (const auto& [name, value] : fixed) {
    if (settings.emplace(name, value).first->second == value) continue;
    throw Error(sqlstate::kInvalidParameter, "cannot change the Kafka setting \"{}\"", name)
        .with_detail("The stream depends on its being {}.", value);
  }
  // The Java client's hash, so that a key is in the partition where Debezium would put it.
  settings.emplace("partitioner", "murmur2");
  settings.emplace("client.id", "cleave");
  if (settings["partitioner"] != "random") return settings;
  throw Error(sqlstate::kInvalidParameter, "the random partitioner would lose the order per key");
}

Error refusal(rd_kafka_t* client, const rd_kafka_topic_t* topic, rd_kafka_resp_err_t code) {
  // Once the brokers refuse a message, the others fail as purged, and may be reported first.
  std::array<char, 512> cause{};
  const bool fatal = rd_kafka_fatal_error(client, cause.data(), cause.size()) != 0;
  Error error =
      fatal ? Error(kUndeliverable, "cannot deliver to Kafka").with_detail("{}.", cause.data())
            : Error(kUndeliverable, "cannot deliver to the Kafka topic \"{}\"",
                    rd_kafka_topic_name(topic))
                  .with_detail("{}.", rd_kafka_err2str(code));
  const char* too_large = rd_kafka_err2str(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
  if (error.detail().find(too_large) == std::string::npos) return error;
  return std::move(error).with_hint(
      "Raise the topic's max.message.bytes, and pass --kafka message.max.bytes=BYTES.");
}

}  // namespace

KafkaSink::KafkaSink(const std::string& brokers, kafka::Settings settings,
                     std::optional<Duration> patience, pq::Waiter& waiter)
    : patience_(patience), waiter_(waiter) {
  kafka::Handle<rd_kafka_conf_t> configuration =
      kafka::configuration(producer_settings(brokers, std::move(settings)));
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_dr_msg_cb(configuration.get(), on_delivery);
  producer_ = kafka::new_client(RD_KAFKA_PRODUCER, std::move(configuration));
}

void KafkaSink::check_brokers() {
  for (const Deadline limit =
           after(std::min<Duration>(kFirstAnswer, patience_.value_or(kFirstAnswer)));
       ;) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const rd_kafka_resp_err_t code =
        rd_kafka_metadata(producer_.get(), 0, nullptr, &metadata, kMetadataTimeoutMs);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return rd_kafka_metadata_destroy(metadata);
    if (Clock::now() >= limit) {
      throw Error(kUndeliverable, "no Kafka broker answers")
          .with_detail("{}.", rd_kafka_err2str(code))
          .with_hint("Check --brokers, and pass any security settings with --kafka-config.");
    }
    waiter_.sleep_until(after(Milliseconds{100}));
  }
}

void KafkaSink::write(const Record& record) {
  rd_kafka_topic_t* topic = topic_named(record.topic);
  const std::int32_t copies = record.operation == Operation::truncate ? partition_count(topic) : 1;
  if (unanswered_.empty()) last_progress_ = Clock::now();
  int& unanswered = unanswered_.emplace_back(0);
  if (record.key.empty() || record.operation == Operation::truncate) {
    // Rows without a key stay in order by sharing the first partition.
    for (std::int32_t partition = 0; partition < copies; ++partition) {
      produce(record, topic, partition, record.value, unanswered);
    }
    return;
  }
  produce(record, topic, RD_KAFKA_PARTITION_UA, record.value, unanswered);
  if (record.operation == Operation::remove) {
    produce(record, topic, RD_KAFKA_PARTITION_UA, {}, unanswered);
  }
}

void KafkaSink::produce(const Record& record, rd_kafka_topic_t* topic, std::int32_t partition,
                        std::string_view value, int& unanswered) {
  rd_kafka_headers_t* headers = nullptr;
  if (!record.other_key.empty()) {
    headers = rd_kafka_headers_new(1);
    const bool old_half = record.operation == Operation::remove;
    rd_kafka_header_add(headers, old_half ? "__debezium.newkey" : "__debezium.oldkey", -1,
                        record.other_key.data(), std::ssize(record.other_key));
  }
  const void* key = record.key.empty() ? nullptr : record.key.data();
  ++unanswered;
  const rd_kafka_resp_err_t code = rd_kafka_producev(
      producer_.get(), RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(partition),
      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key, record.key.size()),
      RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()), RD_KAFKA_V_HEADERS(headers),
      RD_KAFKA_V_OPAQUE(&unanswered), RD_KAFKA_V_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    bytes_under_way_ += record.key.size() + value.size();
    return;
  }
  if (headers != nullptr) rd_kafka_headers_destroy(headers);
  // An earlier message's failure is the cause, if there is one.
  send();
  throw refusal(producer_.get(), topic, code);
}

void KafkaSink::on_delivery(rd_kafka_t* client, const rd_kafka_message_t* message, void* sink) {
  KafkaSink& self = *static_cast<KafkaSink*>(sink);
  self.bytes_under_way_ -= message->key_len + message->len;
  if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
    --*static_cast<int*>(message->_private);
  } else if (!self.failure_) {
    self.failure_ = refusal(client, message->rkt, message->err);
  }
}

void KafkaSink::send() {
  rd_kafka_poll(producer_.get(), 0);
  if (failure_) throw Error(*failure_);
  const Count before = delivered_;
  for (; !unanswered_.empty() && unanswered_.front() == 0; ++delivered_) unanswered_.pop_front();
  if (delivered_ != before) last_progress_ = Clock::now();
  if (unanswered_.empty() || !patience_ || Clock::now() < last_progress_ + *patience_) return;
  throw Error(kUndeliverable, "Kafka has acknowledged nothing for {} s",
              std::chrono::round<std::chrono::seconds>(*patience_).count())
      .with_hint("Check the brokers, or raise --give-up-after.");
}

bool KafkaSink::full() const {
  // While one partition is stuck, the answered records behind it add up too.
  return bytes_under_way_ + unanswered_.size() * sizeof(int) >= kBytesUnderWay;
}

rd_kafka_topic_t* KafkaSink::topic_named(std::string_view name) {
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second.get();
  const std::string text(name);
  kafka::Handle<rd_kafka_topic_t> topic(rd_kafka_topic_new(producer_.get(), text.c_str(), nullptr));
  if (!topic) {
    throw Error(kUndeliverable, "cannot use the Kafka topic \"{}\"", name)
        .with_detail("{}.", rd_kafka_err2str(rd_kafka_last_error()));
  }
  return topics_.emplace(text, std::move(topic)).first->second.get();
}

// Asked anew for each truncate, because a topic can gain partitions.
std::int32_t KafkaSink::partition_count(rd_kafka_topic_t* topic) {
  const Deadline asked = Clock::now();
  for (;; waiter_.sleep_until(after(Milliseconds{100}))) {
    const rd_kafka_metadata_t* metadata = nullptr;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(producer_.get(), 0, topic, &metadata, kMetadataTimeoutMs);
    const bool answered = code == RD_KAFKA_RESP_ERR_NO_ERROR;
    if (answered) {
      const bool listed = metadata->topic_cnt == 1;
      const std::int32_t count = listed ? metadata->topics->partition_cnt : 0;
      code = listed ? metadata->topics->err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
      rd_kafka_metadata_destroy(metadata);
      if (count > 0) return count;
    }
    // A topic that is made on first use appears within seconds.
    const std::optional<Duration> limit = answered ? kFirstAnswer : patience_;
    if (limit && Clock::now() - asked >= *limit) throw refusal(producer_.get(), topic, code);
  }
}

}  // namespace cleave::feed
