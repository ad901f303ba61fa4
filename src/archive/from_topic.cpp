#include "archive/from_topic.h"

#include <algorithm>

#include "archive/message_time.h"
#include "archive/stall_watch.h"
#include "archive/topic_reader.h"
#include "program/report.h"
#include "program/stop.h"

namespace cleave::archive {
namespace {

constexpr Milliseconds kIdlePeriod{20};
constexpr std::chrono::seconds kFirstAnswer{10};
// Both are well below what fills librdkafka's queue.
constexpr std::size_t kBytesPerNudge = 32 << 20;
constexpr std::size_t kBytesPerMessage = 200;

kafka::Settings settings_for(const TopicSource& source) {
  kafka::Settings settings = source.settings;
  settings.insert({{"client.id", "cleave-archive"},
                   {"fetch.wait.max.ms", source.drain ? "5" : "100"},
                   {"queued.min.messages", "300000"},
                   {"check.crcs", "true"}});
  settings["bootstrap.servers"] = source.brokers;
  settings["enable.partition.eof"] = "true";
  settings["enable.auto.commit"] = "false";
  // Also with --skip-missing: librdkafka would go back as readily as forward, and not say so.
  settings["auto.offset.reset"] = "error";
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
        archive_(output, "topics/" + folder_name(source.topic), "Kafka"),
        stalls_(*output.partitioner) {}

  void run() {
    try {
      while (!survey()) waiter_.sleep_until(after(Milliseconds{200}));
      for (const TopicReader::Offsets targets = ends_; !(source_.drain && reached(targets));)
        turn();
      commit();
      archive_.register_all(waiter_);
    } catch (const program::Stopped&) {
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
      if (warnings_.due()) program::report_warning(error.message());
      return false;
    }
    answered_ = Clock::now();
    check_cluster();
    for (const auto& [id, end] : ends_) {
      if (!partitions_.contains(id)) start(id, end);
    }
    return true;
  }

  // Offsets mean nothing on another cluster. What was read from one is left uncommitted.
  void check_cluster() {
    State& state = archive_.state();
    const std::string cluster = reader_.cluster_id();
    if (state.cluster.empty() || state.positions.empty()) state.cluster = cluster;
    if (state.cluster == cluster) return;
    throw Error(sqlstate::kWrongState, "topic \"{}\" was archived from another Kafka cluster",
                source_.topic)
        .with_detail(R"(The stored offsets are of cluster "{}", and these brokers are of "{}".)",
                     state.cluster, cluster)
        .with_hint("Check --brokers, or choose another --out for this cluster.");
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
    if (message.offset < partition.next) refuse_to_go_back(id);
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

  std::string place_of(PartitionId id) const {
    return fmt::format("partition {} of \"{}\"", id.value(), source_.topic);
  }

  [[noreturn]] void refuse_to_go_back(PartitionId id) {
    archive_.close();
    throw Error(sqlstate::kWrongState, "{} is behind what is archived", place_of(id))
        .with_detail("It ended before offset {}: it was cut short, or the topic was made again.",
                     partitions_.at(id).next)
        .with_hint("Choose another --out.");
  }

  // Kafka does not have the partition's next offset.
  void skip_missing(PartitionId id) {
    Offset& next = partitions_.at(id).next;
    // Without an answer, reading from the same offset leads here again.
    if (const std::optional<Offset> oldest = reader_.beginning(id)) {
      if (*oldest <= next) refuse_to_go_back(id);
      if (!source_.skip_missing) {
        archive_.close();
        throw Error(sqlstate::kWrongState, "messages are lost: {} no longer has offset {}",
                    place_of(id), next)
            .with_detail("It now begins at offset {}.", *oldest)
            .with_hint("Pass --skip-missing to go on from the oldest message that Kafka has.");
      }
      program::report_warning(fmt::format("skipped offsets {} to {}, which {} no longer has", next,
                                          *oldest - 1, place_of(id)));
      archive_.state().positions[id].major = next = *oldest;
    }
    reader_.start(id, next);
  }

  void fail(const rd_kafka_message_t& message) {
    const PartitionId id{message.partition};
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        message.err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
      return skip_missing(id);
    }
    const std::string place = place_of(id);
    const char* reason = rd_kafka_message_errstr(&message);
    if (is_final(message.err)) {
      archive_.close();
      throw Error(sqlstate::kIoError, "cannot read {} at offset {}: {}", place, message.offset,
                  reason);
    }
    if (warnings_.due()) program::report_warning(fmt::format("{}: {}", place, reason));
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
    if (const std::optional<PartitionId> stalled = stalls_.observe(progress)) {
      program::report_warning(fmt::format(
          "{} keeps folders from being finished: it has messages left to read, and its time stands"
          " still; see whether they are late or have no time",
          place_of(*stalled)));
    }
    commit_at_ = after(interval_);
  }

  const TopicSource& source_;
  Duration interval_;
  pq::Waiter& waiter_;
  TopicReader reader_;
  Archive archive_;
  StallWatch stalls_;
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
