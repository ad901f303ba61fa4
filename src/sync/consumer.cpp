#include "sync/consumer.h"

#include <cstring>

#include "program/report.h"

namespace cleave::sync {
namespace {

constexpr int kTimeoutMs = 5000;
// Goes with the offsets that this program tells the group.
constexpr std::string_view kSignature = "cleave sync";

using List = std::unique_ptr<rd_kafka_topic_partition_list_t,
                             decltype(&rd_kafka_topic_partition_list_destroy)>;

List list_of(const TopicPositions& topics, std::optional<Offset> all_at = std::nullopt) {
  List list(rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  for (const auto& [topic, positions] : topics) {
    for (const auto& [partition, offset] : positions) {
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition.value())->offset =
          all_at.value_or(offset).value();
    }
  }
  return list;
}

std::span<const rd_kafka_topic_partition_t> items_of(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<std::size_t>(list.cnt)};
}

TopicPositions positions_of(const rd_kafka_topic_partition_list_t& list) {
  TopicPositions topics;
  for (const auto& item : items_of(list)) {
    topics[item.topic][Partition{item.partition}] = Offset{item.offset};
  }
  return topics;
}

void require(rd_kafka_resp_err_t code) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  throw Error(sqlstate::kConnectionFailure, "Kafka: {}", rd_kafka_err2str(code));
}

TopicPositions answer_in(const List& list) {
  for (const auto& item : items_of(*list)) require(item.err);
  return positions_of(*list);
}

std::optional<std::string_view> bytes_at(const void* start, std::size_t size) {
  if (start == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(start), size);
}

// After these the client would skip messages, or never get past them.
bool ends_partition(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION || code == RD_KAFKA_RESP_ERR__BAD_MSG ||
         code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED || code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
}

}  // namespace

Consumer::Consumer(const SourceConfig& source) : message_(nullptr, rd_kafka_message_destroy) {
  kafka::Settings settings = source.kafka;
  settings.insert({{"group.id", source.group},
                   {"client.id", "cleave-sync"},
                   {"enable.auto.commit", "false"},
                   {"enable.auto.offset.store", "false"},
                   {"enable.partition.eof", "true"},
                   {"auto.offset.reset", "error"},
                   {"check.crcs", "true"},
                   {"session.timeout.ms", "10000"},
                   {"fetch.wait.max.ms", "100"},
                   {"queued.min.messages", "200000"},
                   {"queued.max.messages.kbytes", "49152"},
                   {"topic.metadata.refresh.interval.ms", "10000"}});
  // A fetch is unpacked whole, whatever room the queue has.
  if (!settings.contains("message.max.bytes")) settings.emplace("fetch.max.bytes", "4194304");
  auto configuration = kafka::configuration(settings);
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_rebalance_cb(configuration.get(), rebalance);
  client_ = kafka::new_client(RD_KAFKA_CONSUMER, std::move(configuration));
  rd_kafka_poll_set_consumer(client_.get());
}

Consumer::~Consumer() {
  message_.reset();
  closing_ = true;
  rd_kafka_assign(client_.get(), nullptr);
  rd_kafka_consumer_close(client_.get());
}

void Consumer::rebalance(rd_kafka_t* client, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t* partitions, void* self) {
  Consumer& consumer = *static_cast<Consumer*>(self);
  if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && !consumer.closing_) {
    consumer.assigned_ = positions_of(*partitions);
    return;
  }
  consumer.assigned_.reset();
  consumer.revoked_ = true;
  rd_kafka_assign(client, nullptr);
}

void Consumer::join_group(const std::set<std::string>& topics) {
  TopicPositions wanted;
  for (const std::string& topic : topics) wanted[topic][Partition{RD_KAFKA_PARTITION_UA}];
  require(rd_kafka_subscribe(client_.get(), list_of(wanted).get()));
}

TopicPositions Consumer::partitions_of(const std::set<std::string>& topics) {
  TopicPositions found;
  for (const std::string& topic : topics) {
    const kafka::Handle<rd_kafka_topic_t> handle(
        rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr));
    if (!handle) throw Error(sqlstate::kInvalidParameter, "\"{}\" cannot be a topic", topic);
    const rd_kafka_metadata_t* answer = nullptr;
    require(rd_kafka_metadata(client_.get(), 0, handle.get(), &answer, kTimeoutMs));
    const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> owner(
        answer, rd_kafka_metadata_destroy);
    if (answer->topic_cnt == 0 || answer->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      program::report_warning(fmt::format("topic \"{}\" does not exist", topic));
      continue;
    }
    require(answer->topics->err);
    for (int at = 0; at < answer->topics->partition_cnt; ++at) found[topic][Partition{at}];
  }
  return found;
}

TopicPositions Consumer::look_up(const TopicPositions& partitions, Offset logical) {
  if (partitions.empty()) return {};
  const List list = list_of(partitions, logical);
  require(rd_kafka_offsets_for_times(client_.get(), list.get(), kTimeoutMs));
  return answer_in(list);
}

TopicPositions Consumer::ends_of(const TopicPositions& partitions) {
  return look_up(partitions, Offset{RD_KAFKA_OFFSET_END});
}

TopicPositions Consumer::starts_of(const TopicPositions& partitions) {
  TopicPositions starts = look_up(partitions, Offset{RD_KAFKA_OFFSET_BEGINNING});
  if (starts.empty()) return {};
  const List list = list_of(partitions);
  require(rd_kafka_committed(client_.get(), list.get(), kTimeoutMs));
  answer_in(list);
  for (const auto& item : items_of(*list)) {
    // A signed offset that this target lacks says how far another target is.
    if (item.offset < 0 || bytes_at(item.metadata, item.metadata_size) == kSignature) continue;
    starts[item.topic][Partition{item.partition}] = Offset{item.offset};
  }
  return starts;
}

void Consumer::read_from(const TopicPositions& positions) {
  require(rd_kafka_assign(client_.get(), list_of(positions).get()));
}

void Consumer::go_back_to(const TopicPositions& positions) {
  const List list = list_of(positions);
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> error(
      rd_kafka_seek_partitions(client_.get(), list.get(), /*timeout_ms=*/-1),
      rd_kafka_error_destroy);
  require(rd_kafka_error_code(error.get()));
  answer_in(list);
}

void Consumer::set_paused(const TopicPositions& partitions, bool paused) {
  (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(client_.get(),
                                                                    list_of(partitions).get());
}

std::optional<Consumer::Delivery> Consumer::poll(Milliseconds wait) {
  using Kind = Delivery::Kind;
  message_.reset(rd_kafka_consumer_poll(client_.get(), static_cast<int>(wait.count())));
  if (!message_) return std::nullopt;
  const rd_kafka_message_t& message = *message_;
  Delivery delivery{Kind::message,
                    message.rkt != nullptr ? rd_kafka_topic_name(message.rkt) : "",
                    {Partition{message.partition}, Offset{message.offset}}};
  if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
    delivery.record.key = bytes_at(message.key, message.key_len);
    delivery.record.value = bytes_at(message.payload, message.len);
    return delivery;
  }
  const std::string text = rd_kafka_message_errstr(&message);
  if (message.err == RD_KAFKA_RESP_ERR__FATAL) {
    throw Error(sqlstate::kWrongState, "Kafka: {}", text);
  }
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    delivery.kind = Kind::end_of_partition;
  } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    delivery.kind = Kind::failure;
    delivery.failure = fmt::format("Kafka does not have this offset ({})", text);
  } else if (ends_partition(message.err)) {
    delivery.kind = Kind::failure;
    delivery.failure = text;
  } else {
    if (std::exchange(last_warning_, text) != text) program::report_warning("Kafka: " + text);
    return std::nullopt;
  }
  return delivery;
}

void Consumer::tell_group(const TopicPositions& positions) {
  if (positions.empty()) return;
  const List list = list_of(positions);
  for (rd_kafka_topic_partition_t& item : std::span(list->elems, list->cnt)) {
    // The list frees it.
    item.metadata = strndup(kSignature.data(), kSignature.size());
    item.metadata_size = kSignature.size();
  }
  rd_kafka_commit(client_.get(), list.get(), /*async=*/1);
}

}  // namespace cleave::sync
