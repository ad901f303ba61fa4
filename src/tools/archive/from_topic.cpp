#include "tools/archive/from_topic.h"

#include <algorithm>

#include "tools/archive/message_time.h"
#include "tools/archive/stall_watch.h"
#include "tools/kafka/consumer.h"
#include "tools/program/report.h"
#include "tools/program/stop.h"

namespace cleave::archive {
namespace {

using Kind = kafka::Delivery::Kind;

constexpr Milliseconds kIdlePeriod{20};
constexpr std::chrono::seconds kFirstAnswer{10};
constexpr int kDeliveriesPerTurn = 1000;

kafka::Settings settings_for(const TopicSource& source) {
  kafka::Settings settings = source.settings;
  settings.emplace("client.id", "cleave-archive");
  // Some milliseconds of work. A longer queue only costs fresh memory and misses of the cache.
  settings.emplace("queued.min.messages", "30000");
  settings.emplace("queued.max.messages.kbytes", "16384");
  settings.emplace("fetch.queue.backoff.ms", "2");
  if (source.drain) settings.emplace("fetch.wait.max.ms", "5");
  settings["bootstrap.servers"] = source.brokers;
  return settings;
}

class TopicArchiver {
 public:
  TopicArchiver(const TopicSource& source, const Output& output, pq::Waiter& waiter)
      : source_(source),
        interval_(output.interval),
        waiter_(waiter),
        consumer_(settings_for(source)),
        archive_(output, "topics/" + folder_name(source.topic), "Kafka"),
        stalls_(*output.partitioner),
        times_(source.time_field) {}

  void run() {
    archive_.state().reached.reset();
    try {
      while (!survey()) waiter_.sleep_until(after(Milliseconds{200}));
      for (const Offsets targets = ends_; !(source_.drain && reached(targets));) turn();
      commit(is_same_topic() || survey());
      archive_.register_all(waiter_);
    } catch (const program::Stopped&) {
      // What was read since the last survey may be of another topic.
      if (!archive_.empty()) survey();
      close();
      throw;
    }
    close();
  }

 private:
  using Offsets = std::map<PartitionId, Offset>;

  struct Partition {
    // Also past offsets that hold no message.
    Offset next = 0;
    // Whether `next` is an offset that Kafka has told, and so one to store.
    bool known = false;
    // Whether it is beyond the end, and so not one of this topic's, as the broker is about to say.
    bool doubted = false;
    // Of the messages that are read and not committed.
    std::optional<Offset> first_pending;
    PartitionClock clock;
  };

  void turn() {
    for (int count = 0; count < kDeliveriesPerTurn; ++count) {
      const auto delivery = consumer_.poll(count == 0 ? kIdlePeriod : Milliseconds{});
      if (!delivery) break;
      take(*delivery);
    }
    if (Clock::now() >= commit_at_) commit(survey());
    archive_.register_some();
    waiter_.wait({}, Deadline{});
  }

  bool reached(const Offsets& ends) const {
    return std::ranges::all_of(ends, [&](const auto& end) { return is_at(end.first, end.second); });
  }

  bool is_at(PartitionId id, Offset end) const {
    return partitions_.at(id).next >= end && !partitions_.at(id).doubted;
  }

  // Learns which topic this is and where its partitions end, and begins to read new ones.
  bool survey() {
    const Time asked = now();
    kafka::TopicIdentity identity;
    try {
      kafka::TopicPositions ends = consumer_.ends_of(consumer_.partitions_of({source_.topic}));
      const auto identities = consumer_.identities_of({source_.topic});
      if (ends.empty() || identities.empty()) {
        throw Error(sqlstate::kUndefinedObject, "Kafka has no topic \"{}\"", source_.topic)
            .with_hint("Check --brokers and --topic.");
      }
      identity = identities.begin()->second;
      ends_.clear();
      for (const auto& [id, end] : ends.begin()->second)
        ends_[PartitionId{id.value()}] = end.value();
    } catch (const Error& error) {
      bear(error);
      return false;
    }
    answered_ = Clock::now();
    surveyed_ = asked;
    check_identity(identity);
    for (const auto& [id, end] : ends_) {
      if (!partitions_.contains(id)) start(id, end);
    }
    std::uint64_t& count = archive_.state().counts["partitions"];
    count = std::max<std::uint64_t>(count, ends_.size());
    return true;
  }

  // The end of a drain needs no newer ends than those it has reached.
  bool is_same_topic() {
    for (const auto& entry : partitions_) {
      consumer_.stop(source_.topic, kafka::Partition{entry.first.value()});
    }
    try {
      const auto found = consumer_.identities_of({source_.topic});
      const State& state = archive_.state();
      return !found.empty() &&
             !kafka::mismatch({state.cluster, state.topic_id}, found.begin()->second);
    } catch (const Error&) {
      return false;
    }
  }

  void bear(const Error& error) {
    // At the start it is more likely a mistake than an outage. A topic may be yet to come.
    const bool awaited = error.state() == sqlstate::kUndefinedObject && !source_.drain;
    std::optional<Duration> patience = source_.patience;
    if (partitions_.empty() && !awaited) {
      patience = std::min<Duration>(kFirstAnswer, patience.value_or(kFirstAnswer));
    }
    if (error.state() == sqlstate::kInsufficientPrivilege ||
        (patience && Clock::now() >= answered_ + *patience)) {
      if (!archive_.empty()) close();
      throw Error(error.state(), "cannot read topic \"{}\": {}", source_.topic, error.message())
          .with_detail("{}", error.detail())
          .with_hint(
              "Check --brokers and --topic, and pass security settings with --kafka-config.");
    }
    if (warnings_.due()) program::report_warning(error.message());
  }

  // Offsets mean nothing on another cluster, or in a topic that was made again.
  void check_identity(const kafka::TopicIdentity& found) {
    State& state = archive_.state();
    const auto why = kafka::mismatch({state.cluster, state.topic_id}, found);
    if (!why || (state.positions.empty() && partitions_.empty())) {
      state.cluster = found.cluster;
      if (why || !found.topic.empty()) state.topic_id = found.topic;
      return;
    }
    // What was read may be the last copy. It is kept unless it could be of the other topic.
    const bool ours = std::ranges::all_of(partitions_, [&](const auto& entry) {
      const auto end = ends_.find(entry.first);
      const std::optional<Offset> first = entry.second.first_pending;
      return !first || end == ends_.end() || end->second <= *first;
    });
    if (ours && !archive_.empty()) close();
    throw Error(sqlstate::kWrongState, "topic \"{}\" {}", source_.topic, *why)
        .with_detail("The offsets that \"{}\" has stored mean nothing there.", archive_.address())
        .with_hint("Check --brokers, or choose another --out for this topic.");
  }

  void start(PartitionId id, Offset end) {
    State& state = archive_.state();
    Partition& partition = partitions_[id];
    const auto stored = state.positions.find(id);
    // One that is empty, or was added after the archive began, is owed from its first message.
    const std::uint64_t count = state.counts["partitions"];
    const bool added = count > 0 && static_cast<std::uint64_t>(id.value()) >= count;
    partition.known = stored != state.positions.end() || added || end == 0;
    if (stored != state.positions.end()) partition.next = static_cast<Offset>(stored->second.major);
    partition.doubted = partition.next > end;
    read_on(id);
  }

  void read_on(PartitionId id) {
    const Partition& partition = partitions_.at(id);
    consumer_.start(source_.topic, kafka::Partition{id.value()},
                    partition.known ? std::optional{kafka::Offset{partition.next}} : std::nullopt);
  }

  void take(const kafka::Delivery& delivery) {
    const PartitionId id{delivery.partition.value()};
    const Offset offset = delivery.offset.value();
    if (delivery.kind == Kind::missing_offset) return skip_missing(id);
    if (delivery.kind == Kind::failure) {
      close();
      throw Error(sqlstate::kIoError, "cannot read {} at offset {}: {}", place_of(id), offset,
                  delivery.cause);
    }
    Partition& partition = partitions_.at(id);
    if (offset < partition.next) refuse_to_go_back(id);
    partition.known = true;
    partition.doubted = false;
    partition.next = offset;
    if (delivery.kind != Kind::message) return;

    const bool tombstone = !delivery.value;
    const std::string_view text = tombstone ? delivery.key.value_or("") : *delivery.value;
    const std::optional<Time> time = tombstone ? std::nullopt : times_.read(text);
    if (archive_.add({source_.topic, id, offset, text, time, tombstone}) && time) {
      partition.clock.note(*time);
    }
    if (!partition.first_pending) partition.first_pending = offset;
    ++partition.next;
    if (archive_.full()) commit(survey());
  }

  void note_positions() {
    for (auto& [id, partition] : partitions_) {
      if (partition.known) archive_.state().positions[id].major = partition.next;
      partition.first_pending.reset();
    }
  }

  void close() {
    note_positions();
    archive_.close();
  }

  std::string place_of(PartitionId id) const {
    return fmt::format("partition {} of \"{}\"", id.value(), source_.topic);
  }

  [[noreturn]] void refuse_to_go_back(PartitionId id) {
    survey();
    close();
    throw Error(sqlstate::kWrongState, "{} is behind what is archived", place_of(id))
        .with_detail("It ended before offset {}: it was cut short, or the topic was made again.",
                     partitions_.at(id).next)
        .with_hint("Choose another --out.");
  }

  // Empty when the brokers do not say.
  std::optional<Offset> beginning_of(PartitionId id) {
    const kafka::Partition partition{id.value()};
    try {
      return consumer_.beginnings_of({{source_.topic, {{partition, {}}}}})[source_.topic][partition]
          .value();
    } catch (const Error& error) {
      bear(error);
      return std::nullopt;
    }
  }

  // Kafka does not have the partition's next offset.
  void skip_missing(PartitionId id) {
    Partition& partition = partitions_.at(id);
    Offset& next = partition.next;
    // Without an answer, reading from the same offset leads here again.
    const std::optional<Offset> oldest = survey() ? beginning_of(id) : std::nullopt;
    if (oldest && partition.known) {
      if (*oldest <= next) refuse_to_go_back(id);
      if (!source_.skip_missing) {
        close();
        throw Error(sqlstate::kWrongState, "messages are lost: {} no longer has offset {}",
                    place_of(id), next)
            .with_detail("It now begins at offset {}.", *oldest)
            .with_hint("Pass --skip-missing to go on from the oldest message that Kafka has.");
      }
      program::report_warning(fmt::format("skipped offsets {} to {}, which {} no longer has", next,
                                          *oldest - 1, place_of(id)));
      archive_.state().counts["skipped"] += *oldest - next;
      next = *oldest;
    }
    read_on(id);
  }

  // Without an answer to the last survey, a silent partition may be out of reach rather than idle.
  void commit(bool answered) {
    std::vector<Progress> progress;
    for (auto& [id, partition] : partitions_) {
      const std::optional<Time> time = partition.clock.advance();
      if (!answered) continue;
      const bool idle = ends_.contains(id) && is_at(id, ends_.at(id));
      progress.push_back({id, partition.doubted ? 0 : partition.next, idle ? surveyed_ : time});
    }
    note_positions();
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
  kafka::Consumer consumer_;
  Archive archive_;
  StallWatch stalls_;
  TimeReader times_;
  std::map<PartitionId, Partition> partitions_;
  Offsets ends_;
  Time surveyed_;
  Deadline answered_ = Clock::now();
  Deadline commit_at_ = after(interval_);
  Ticker warnings_{std::chrono::seconds{30}};
};

}  // namespace

void archive_topic(const TopicSource& source, const Output& output, pq::Waiter& waiter) {
  TopicArchiver(source, output, waiter).run();
}

}  // namespace cleave::archive
