#include "archive/from_topic.h"

#include <algorithm>

#include "archive/message_time.h"
#include "archive/topic_reader.h"
#include "feed/report.h"
#include "feed/stop.h"

namespace cleave::archive {
namespace {

constexpr Milliseconds kIdlePeriod{20};
constexpr std::chrono::seconds kFirstAnswer{10};
// Both are well below what fills librdkafka's queue.
constexpr std::size_t kBytesPerNudge = 32 << 20;
constexpr std::size_t kBytesPerMessage = 200;

feed::KafkaSettings settings_for(const TopicSource& source) {
  feed::KafkaSettings settings = source.settings;
  settings.insert({{"client.id", "cleave-archive"},
                   {"fetch.wait.max.ms", source.drain ? "5" : "100"},
                   {"queued.min.messages", "300000"},
                   {"check.crcs", "true"}});
  settings["bootstrap.servers"] = source.brokers;
  settings["enable.partition.eof"] = "true";
  settings["enable.auto.commit"] = "false";
  settings["auto.offset.reset"] = source.skip_missing ? "earliest" : "error";
  return settings;
}

// What the brokers or librdkafka cannot mend by trying again. To read on would skip messages.
bool is_final(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__BAD_MSG || code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
         code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED || code == RD_KAFKA_RESP_ERR__FATAL ||
         code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

class TopicArchiver {
 public:
  TopicArchiver(const TopicSource& source, const Output& output, pq::Waiter& waiter)
      : source_(source),
        interval_(output.interval),
        waiter_(waiter),
        reader_(source.topic, settings_for(source)),
        archive_(output, "topics/" + folder_name(source.topic), "Kafka") {}

  void run() {
    try {
      while (!survey()) waiter_.sleep_until(after(Milliseconds{200}));
      for (const TopicReader::Offsets targets = ends_; !(source_.drain && reached(targets));)
        turn();
      commit();
      archive_.register_all(waiter_);
    } catch (const feed::Stopped&) {
      archive_.close();
      throw;
    }
    archive_.close();
  }

 private:
  struct Partition {
    // Also past offsets that hold no message.
    Offset next = 0;
    PartitionClock clock;
  };

  void turn() {
    const auto take_one = [this](const rd_kafka_message_t& message) { take(message); };
    if (!reader_.poll({}, take_one)) {
      // Once its queue was full, librdkafka rests for a second unless it has a request to send.
      if (since_survey_ >= kBytesPerNudge) survey();
      reader_.poll(kIdlePeriod, take_one);
    }
    if (Clock::now() >= commit_at_) commit();
    archive_.register_some();
    waiter_.wait({}, Deadline{});
  }

  bool reached(const TopicReader::Offsets& ends) const {
    return std::ranges::all_of(ends, [&](const auto& end) { return is_at(end.first, end.second); });
  }

  // An offset beyond the end is not one of this topic's, which the broker is about to say.
  bool is_at(PartitionId id, Offset end) const {
    return partitions_.at(id).next >= end && !doubted_.contains(id);
  }

  // Learns where the partitions end, and begins to read new ones.
  bool survey() {
    since_survey_ = 0;
    try {
      ends_ = reader_.ends();
    } catch (const Error& error) {
      // At the start it is more likely a mistake than an outage. A topic may be yet to come.
      const bool awaited = error.state() == sqlstate::kUndefinedObject && !source_.drain;
      std::optional<Duration> patience = source_.patience;
      if (partitions_.empty() && !awaited) {
        patience = std::min<Duration>(kFirstAnswer, patience.value_or(kFirstAnswer));
      }
      if (patience && Clock::now() >= answered_ + *patience) throw;
      if (warnings_.due()) feed::report_warning(error.message());
      return false;
    }
    answered_ = Clock::now();
    for (const auto& [id, end] : ends_) {
      if (!partitions_.contains(id)) start(id, end);
    }
    return true;
  }

  void start(PartitionId id, Offset end) {
    std::optional<Offset> next;
    if (const auto stored = archive_.state().positions.find(id);
        stored != archive_.state().positions.end()) {
      next = stored->second.major;
    }
    partitions_[id].next = next.value_or(0);
    if (next > end) doubted_.insert(id);
    reader_.start(id, next);
  }

  void take(const rd_kafka_message_t& message) {
    if (message.err && message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) return fail(message);
    const PartitionId id{message.partition};
    Partition& partition = partitions_.at(id);
    doubted_.erase(id);
    partition.next = message.err ? message.offset : message.offset + 1;
    if (!message.err) {
      const bool tombstone = message.payload == nullptr;
      const std::string_view text{
          static_cast<const char*>(tombstone ? message.key : message.payload),
          tombstone ? message.key_len : message.len};
      const std::optional<Time> time = tombstone ? std::nullopt : times_.read(text);
      if (archive_.add({source_.topic, id, message.offset, text, time, tombstone}) && time) {
        partition.clock.note(*time);
      }
      since_survey_ += text.size() + kBytesPerMessage;
    }
    archive_.state().positions[id].major = partition.next;
    if (archive_.full()) commit();
  }

  void fail(const rd_kafka_message_t& message) {
    const std::string place =
        fmt::format("partition {} of \"{}\"", message.partition, source_.topic);
    const char* reason = rd_kafka_message_errstr(&message);
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        message.err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
      archive_.close();
      throw Error(sqlstate::kWrongState, "messages are lost: {} no longer has offset {}", place,
                  partitions_.at(PartitionId{message.partition}).next)
          .with_detail("{}.", reason)
          .with_hint("Pass --skip-missing to go on from the oldest message that Kafka has.");
    }
    if (is_final(message.err)) {
      archive_.close();
      throw Error(sqlstate::kIoError, "cannot read {} at offset {}: {}", place, message.offset,
                  reason);
    }
    if (warnings_.due()) feed::report_warning(fmt::format("{}: {}", place, reason));
  }

  void commit() {
    // Without a fresh answer, a silent partition may be out of reach rather than idle.
    const Time asked = now();
    const bool answered = survey();
    std::vector<Progress> progress;
    for (auto& [id, partition] : partitions_) {
      const std::optional<Time> time = partition.clock.advance();
      if (!answered) continue;
      const bool idle = ends_.contains(id) && is_at(id, ends_.at(id));
      progress.push_back({id, doubted_.contains(id) ? 0 : partition.next, idle ? asked : time});
    }
    archive_.commit(progress);
    commit_at_ = after(interval_);
  }

  const TopicSource& source_;
  Duration interval_;
  pq::Waiter& waiter_;
  TopicReader reader_;
  Archive archive_;
  TimeReader times_;
  std::map<PartitionId, Partition> partitions_;
  std::set<PartitionId> doubted_;
  TopicReader::Offsets ends_;
  std::size_t since_survey_ = 0;
  Deadline answered_ = Clock::now();
  Deadline commit_at_ = after(interval_);
  Ticker warnings_{std::chrono::seconds{30}};
};

}  // namespace

void archive_topic(const TopicSource& source, const Output& output, pq::Waiter& waiter) {
  TopicArchiver(source, output, waiter).run();
}

}  // namespace cleave::archive
