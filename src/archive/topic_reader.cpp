#include "archive/topic_reader.h"

#include "base/error.h"

namespace cleave::archive {
namespace {

constexpr int kAnswerMs = 5000;
constexpr std::size_t kMessagesPerPoll = 1000;

using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t,
                                      decltype(&rd_kafka_topic_partition_list_destroy)>;

PartitionList new_list() {
  return {rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy};
}

void check(rd_kafka_resp_err_t code, const std::string& topic) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  throw Error(code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? sqlstate::kUndefinedObject
                                                              : sqlstate::kConnectionFailure,
              "cannot read topic \"{}\": {}", topic, rd_kafka_err2str(code))
      .with_hint("Check --brokers and --topic, and pass security settings with --kafka-config.");
}

}  // namespace

TopicReader::TopicReader(const std::string& topic, const kafka::Settings& settings)
    : name_(topic),
      client_(kafka::new_client(RD_KAFKA_CONSUMER, kafka::configuration(settings))),
      topic_(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr)),
      queue_(rd_kafka_queue_new(client_.get()), rd_kafka_queue_destroy) {
  if (!topic_) check(rd_kafka_last_error(), name_);
}

TopicReader::~TopicReader() {
  for (const PartitionId partition : started_) {
    rd_kafka_consume_stop(topic_.get(), partition.value());
  }
}

TopicReader::Offsets TopicReader::ends() {
  const rd_kafka_metadata_t* answer = nullptr;
  check(rd_kafka_metadata(client_.get(), 0, topic_.get(), &answer, kAnswerMs), name_);
  const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata(
      answer, rd_kafka_metadata_destroy);
  check(answer->topic_cnt == 1 ? answer->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG, name_);

  const PartitionList list = new_list();
  for (int partition = 0; partition < answer->topics->partition_cnt; ++partition) {
    rd_kafka_topic_partition_list_add(list.get(), name_.c_str(), partition)->offset =
        RD_KAFKA_OFFSET_END;
  }
  check(rd_kafka_offsets_for_times(client_.get(), list.get(), kAnswerMs), name_);
  Offsets ends;
  for (const rd_kafka_topic_partition_t& end : std::span(list->elems, list->cnt)) {
    check(end.err, name_);
    if (end.offset < 0) check(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, name_);
    ends[PartitionId{end.partition}] = end.offset;
  }
  return ends;
}

std::string TopicReader::cluster_id() {
  char* text = rd_kafka_clusterid(client_.get(), 0);
  if (text == nullptr) return {};
  std::string id = text;
  rd_kafka_mem_free(client_.get(), text);
  return id;
}

std::optional<Offset> TopicReader::beginning(PartitionId partition) {
  const PartitionList list = new_list();
  rd_kafka_topic_partition_list_add(list.get(), name_.c_str(), partition.value())->offset =
      RD_KAFKA_OFFSET_BEGINNING;
  const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client_.get(), list.get(), kAnswerMs);
  if (code || list->elems->err || list->elems->offset < 0) return std::nullopt;
  return list->elems->offset;
}

void TopicReader::start(PartitionId partition, std::optional<Offset> offset) {
  if (started_.erase(partition) > 0) rd_kafka_consume_stop(topic_.get(), partition.value());
  if (rd_kafka_consume_start_queue(topic_.get(), partition.value(),
                                   offset.value_or(RD_KAFKA_OFFSET_BEGINNING), queue_.get()) != 0) {
    check(rd_kafka_last_error(), name_);
  }
  started_.insert(partition);
}

bool TopicReader::poll(Milliseconds patience,
                       const std::function<void(const rd_kafka_message_t&)>& take) {
  rd_kafka_poll(client_.get(), 0);
  std::size_t count = 0;
  for (; count < kMessagesPerPoll; ++count) {
    const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
        rd_kafka_consume_queue(queue_.get(), count == 0 ? static_cast<int>(patience.count()) : 0),
        rd_kafka_message_destroy);
    if (!message) break;
    take(*message);
  }
  return count > 0;
}

}  // namespace cleave::archive
