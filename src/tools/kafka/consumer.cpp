#include "tools/kafka/consumer.h"

#include <algorithm>

#include "tools/kafka/partition_list.h"
#include "tools/program/report.h"

namespace cleave::kafka {
namespace {

Settings for_reading(Settings settings) {
  settings.insert({{"check.crcs", "true"},
                   {"fetch.wait.max.ms", "100"},
                   {"queued.min.messages", "200000"},
                   {"queued.max.messages.kbytes", "32768"}});
  // How long it rests once its queue is full, by default a second.
  settings.emplace("fetch.queue.backoff.ms", "5");
  // It rests for half of this between the broker that it first asks and the one that it reads.
  settings.emplace("reconnect.backoff.ms", "20");
  // A fetch is unpacked whole, whatever room the queue has.
  if (!settings.contains("message.max.bytes")) settings.emplace("fetch.max.bytes", "4194304");
  settings.erase("group.id");
  settings["enable.partition.eof"] = "true";
  settings["enable.auto.commit"] = "false";
  settings["enable.auto.offset.store"] = "false";
  settings["isolation.level"] = "read_committed";
  // librdkafka would go back as readily as forward, and not say so.
  settings["auto.offset.reset"] = "error";
  return settings;
}

bool ends_partition(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION || code == RD_KAFKA_RESP_ERR__BAD_MSG ||
         code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED ||
         code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || is_refusal(code);
}

}  // namespace

Consumer::Consumer(Settings settings)
    : client_(new_client(RD_KAFKA_CONSUMER, configuration(for_reading(std::move(settings))))),
      queue_(rd_kafka_queue_new(client_.get())) {}

Consumer::~Consumer() {
  message_.reset();
  taken_.clear();
  for (const auto& [topic, partition] : started_) {
    rd_kafka_consume_stop(topics_.at(topic).get(), partition.value());
  }
}

rd_kafka_topic_t* Consumer::handle_of(const std::string& topic) {
  Handle<rd_kafka_topic_t>& handle = topics_[topic];
  if (!handle) handle.reset(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr));
  if (!handle) throw Error(sqlstate::kInvalidParameter, "\"{}\" cannot be a topic", topic);
  return handle.get();
}

TopicPositions Consumer::partitions_of(const std::set<std::string>& topics) {
  // Its errors are logged as well, and would pile up.
  rd_kafka_poll(client_.get(), 0);
  for (const std::string& topic : topics) handle_of(topic);
  // Without a topic, the request is for all that have a handle.
  const rd_kafka_metadata_t* answer = nullptr;
  require(rd_kafka_metadata(client_.get(), 0, nullptr, &answer, kAnswerMs));
  const Handle<const rd_kafka_metadata_t> owner(answer);
  TopicPositions found;
  for (const auto& topic : std::span(answer->topics, answer->topic_cnt)) {
    if (!topics.contains(topic.topic) || topic.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      continue;
    }
    require(topic.err, topic.topic);
    for (int at = 0; at < topic.partition_cnt; ++at) found[topic.topic][Partition{at}];
  }
  return found;
}

TopicPositions Consumer::look_up(const TopicPositions& partitions, Offset logical) {
  if (partitions.empty()) return {};
  const PartitionList list(partitions, logical);
  const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client_.get(), list.get(), kAnswerMs);
  const bool whole = !code && std::ranges::all_of(list.items(), [](const auto& item) {
    return !item.err && item.offset >= 0;
  });
  if (whole) return list.positions();
  if (list.items().size() == 1 || code == RD_KAFKA_RESP_ERR__TIMED_OUT) {
    const rd_kafka_topic_partition_t& item = list.items().front();
    require(code ? code : item.err, item.topic);
    require(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, item.topic);
  }
  // This names the topic at fault. The mock in kcat also garbles an answer about several.
  TopicPositions found;
  for (const auto& [topic, positions] : partitions) {
    for (const auto& position : positions) {
      found[topic].merge(look_up({{topic, {position}}}, logical)[topic]);
    }
  }
  return found;
}

TopicPositions Consumer::ends_of(const TopicPositions& partitions) {
  return look_up(partitions, Offset{RD_KAFKA_OFFSET_END});
}

TopicPositions Consumer::beginnings_of(const TopicPositions& partitions) {
  return look_up(partitions, Offset{RD_KAFKA_OFFSET_BEGINNING});
}

std::map<std::string, TopicIdentity> Consumer::identities_of(const std::set<std::string>& topics) {
  return identify(client_.get(), topics);
}

void Consumer::start(const std::string& topic, Partition partition, std::optional<Offset> offset) {
  stop(topic, partition);
  if (rd_kafka_consume_start_queue(handle_of(topic), partition.value(),
                                   offset ? offset->value() : RD_KAFKA_OFFSET_BEGINNING,
                                   queue_.get()) != 0) {
    require(rd_kafka_last_error(), topic);
  }
  started_.emplace(topic, partition);
}

void Consumer::stop(const std::string& topic, Partition partition) {
  if (started_.erase({topic, partition}) == 0) return;
  rd_kafka_consume_stop(handle_of(topic), partition.value());
  std::erase_if(taken_, [&](const auto& message) {
    return message->partition == partition.value() && message->rkt != nullptr &&
           topic == rd_kafka_topic_name(message->rkt);
  });
}

void Consumer::take_some(Milliseconds wait) {
  std::array<rd_kafka_message_t*, 256> messages{};
  // With a time limit, this would wait until it has them all.
  ssize_t count = rd_kafka_consume_batch_queue(queue_.get(), 0, messages.data(), messages.size());
  if (count <= 0 && wait.count() != 0) {
    messages[0] = rd_kafka_consume_queue(queue_.get(), static_cast<int>(wait.count()));
    count = messages[0] == nullptr ? 0 : 1;
  }
  while (count > 0) taken_.emplace_back(messages.at(--count));
}

std::optional<Delivery> Consumer::poll(Milliseconds wait) {
  message_.reset();
  if (taken_.empty()) take_some(wait);
  if (taken_.empty()) return std::nullopt;
  message_ = std::move(taken_.back());
  taken_.pop_back();
  const rd_kafka_message_t& message = *message_;
  Delivery delivery{Delivery::Kind::message,
                    message.rkt != nullptr ? rd_kafka_topic_name(message.rkt) : "",
                    Partition{message.partition}, Offset{message.offset}};
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) return fault(delivery);
  delivery.key = bytes_at(message.key, message.key_len);
  delivery.value = bytes_at(message.payload, message.len);
  delivery.timestamp = rd_kafka_message_timestamp(&message, nullptr);
  return delivery;
}

bool Consumer::has_header(const char* name) const {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  return !rd_kafka_message_headers(message_.get(), &headers) &&
         !rd_kafka_header_get_last(headers, name, &value, &size);
}

std::optional<Delivery> Consumer::fault(Delivery delivery) {
  using Kind = Delivery::Kind;
  const rd_kafka_resp_err_t code = message_->err;
  delivery.cause = rd_kafka_message_errstr(message_.get());
  if (code == RD_KAFKA_RESP_ERR__FATAL) {
    throw Error(sqlstate::kWrongState, "Kafka: {}", delivery.cause);
  }
  if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    delivery.kind = Kind::end_of_partition;
  } else if (code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
             code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
    delivery.kind = Kind::missing_offset;
  } else if (ends_partition(code)) {
    delivery.kind = Kind::failure;
  } else {
    if (std::exchange(last_warning_, delivery.cause) != delivery.cause) {
      program::report_warning("Kafka: " + last_warning_);
    }
    return std::nullopt;
  }
  return delivery;
}

}  // namespace cleave::kafka
