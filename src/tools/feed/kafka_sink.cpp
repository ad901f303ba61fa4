#include "tools/feed/kafka_sink.h"

#include <algorithm>
#include <array>
#include <span>

#include "tools/program/report.h"
#include "tools/program/retry.h"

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

// Those that end in "_random" differ only for messages without a key, which are not hashed.
auto hash_of(const kafka::Settings& settings) {
  const auto chosen = settings.find("partitioner");
  const std::string name = chosen == settings.end() ? "" : chosen->second;
  if (name.starts_with("consistent")) return &rd_kafka_msg_partitioner_consistent;
  if (name.starts_with("fnv1a")) return &rd_kafka_msg_partitioner_fnv1a;
  return &rd_kafka_msg_partitioner_murmur2;
}

// Whether it works shows when the topic is used. Another stream may be making it too, and brokers
// that refuse may still make it on first use.
void ask_for_compacted_topic(rd_kafka_t* client, const std::string& name) {
  const rd_kafka_metadata_t* answer = nullptr;
  kafka::require(rd_kafka_metadata(client, 0, nullptr, &answer, kMetadataTimeoutMs));
  const kafka::Handle<const rd_kafka_metadata_t> cluster(answer);
  // The request is for the controller, and would only time out without one.
  if (std::ranges::count(std::span(cluster->brokers, cluster->broker_cnt),
                         rd_kafka_controllerid(client, 0), &rd_kafka_metadata_broker::id) == 0) {
    return;
  }
  std::array<char, 512> reason{};
  rd_kafka_NewTopic_t* topic =
      rd_kafka_NewTopic_new(name.c_str(), 1, -1, reason.data(), reason.size());
  rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "compact");
  // The newest segment is never compacted, and each run reads it all.
  rd_kafka_NewTopic_set_config(topic, "segment.ms", "3600000");
  const kafka::Handle<rd_kafka_queue_t> answers(rd_kafka_queue_new(client));
  rd_kafka_CreateTopics(client, &topic, 1, nullptr, answers.get());
  rd_kafka_NewTopic_destroy(topic);
  rd_kafka_event_destroy(rd_kafka_queue_poll(answers.get(), kafka::kAnswerMs));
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
  // A client also lets half of this pass between its first connections, which delays the start.
  settings.emplace("reconnect.backoff.ms", "20");
  settings_ = settings;
  settings_["bootstrap.servers"] = brokers;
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

std::optional<Bookmark> KafkaSink::recall(const StreamName& stream) {
  for (program::Retry retry("reading the stream's position", patience_);;
       waiter_.sleep_until(retry.next_attempt())) {
    try {
      ledger_.emplace(settings_, stream);
      return read_ledger();
    } catch (Error& error) {
      if (!program::is_transient(error)) {
        throw std::move(error).with_hint(
            "The stream keeps its position in the topic \"{}\". Create that with "
            "cleanup.policy=compact, and let this user read and write it.",
            KafkaLedger::topic_of(stream));
      }
      retry.failed(error);
    }
  }
}

std::optional<Bookmark> KafkaSink::read_ledger() {
  const bool exists = ledger_->exists();
  if (!exists) ask_for_compacted_topic(producer_.get(), ledger_->topic());
  if (ledger_topic_ == nullptr) ledger_topic_ = open_topic(ledger_->topic(), nullptr);
  if (!exists) {
    partition_count(ledger_topic_);
    // The ledger's client believes that the topic is missing until it asks again.
    ledger_->exists();
  }
  return ledger_->read(waiter_);
}

Lsn KafkaSink::remember(Lsn position, bool at_once) {
  if (remembering_ && remembering_->first <= delivered_) {
    remembered_ = std::exchange(remembering_, std::nullopt)->second;
  }
  if (remembering_ || position == remembered_ || !(at_once || bookmark_.due())) return remembered_;
  ledger_->read_on();
  // First, so that no record counts as delivered whose topic the ledger lacks.
  enter_topics();
  enter(ledger_->position_entry(position));
  remembering_ = {written(), position};
  return remembered_;
}

void KafkaSink::enter_topics() {
  const bool again = renewal_.due();
  for (auto& [name, topic] : topics_) {
    const std::int32_t used = topic.used;
    if (topic.existing > used && !std::exchange(topic.growth_reported, true)) {
      program::report_warning(fmt::format(
          R"(the topic "{}" has gained partitions; to stay in order, its keys keep to the first {})",
          name, used));
    }
    const std::pair entry{used, topic.first < delivered_};
    if (used == 0 || (entry == topic.entered && !again)) continue;
    enter(ledger_->topic_entry(name, topic.owner, used, entry.second));
    topic.entered = entry;
  }
}

void KafkaSink::enter(const KafkaLedger::Entry& entry) {
  const Record record{Operation::create, {}, entry.key, {}, entry.value, {}};
  produce(record, ledger_topic_, 0, record.value, new_record());
}

int& KafkaSink::new_record() {
  if (unanswered_.empty()) last_progress_ = Clock::now();
  return unanswered_.emplace_back(0);
}

// A topic has fewer than before only if it was made again.
std::int32_t KafkaSink::Topic::partitions_among(std::int32_t count) {
  if (existing.load(std::memory_order_relaxed) == count && used != 0) return used;
  std::int32_t known = used;
  while ((known == 0 || known > count) && !used.compare_exchange_weak(known, count)) continue;
  existing = count;
  return used;
}

std::int32_t KafkaSink::choose_partition(const rd_kafka_topic_t* handle, const void* key,
                                         std::size_t size, std::int32_t count, void* topic,
                                         void* message) {
  Topic& self = *static_cast<Topic*>(topic);
  return self.hash(handle, key, size, self.partitions_among(count), nullptr, message);
}

void KafkaSink::write(const Record& record) {
  Topic& target = topic_of(record);
  rd_kafka_topic_t* topic = target.handle;
  const bool everywhere = record.operation == Operation::truncate;
  // The ledger must learn of a topic without keys too.
  const bool must_ask = target.used == 0 && (everywhere || record.key.empty());
  if (must_ask) target.partitions_among(partition_count(topic));
  const std::int32_t copies = everywhere ? target.used.load() : 1;
  int& unanswered = new_record();
  if (record.key.empty() || everywhere) {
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

KafkaSink::Topic& KafkaSink::topic_of(const Record& record) {
  if (const auto found = topics_.find(record.topic); found != topics_.end()) return found->second;
  const std::string name(record.topic);
  const std::optional<std::int32_t> used = ledger_->open(name, record.owner);
  Topic& topic = topics_[name];
  topic.hash = hash_of(settings_);
  topic.used = used.value_or(0);
  topic.owner = record.owner;
  topic.first = written();
  topic.handle = open_topic(name, &topic);
  return topic;
}

rd_kafka_topic_t* KafkaSink::open_topic(const std::string& name, Topic* topic) {
  rd_kafka_topic_conf_t* settings = rd_kafka_default_topic_conf_dup(producer_.get());
  rd_kafka_topic_conf_set_opaque(settings, topic);
  rd_kafka_topic_conf_set_partitioner_cb(settings, choose_partition);
  rd_kafka_topic_t* handle = rd_kafka_topic_new(producer_.get(), name.c_str(), settings);
  if (handle == nullptr) {
    throw Error(kUndeliverable, "cannot use the Kafka topic \"{}\"", name)
        .with_detail("{}.", rd_kafka_err2str(rd_kafka_last_error()));
  }
  return handles_.emplace_back(handle).get();
}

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
