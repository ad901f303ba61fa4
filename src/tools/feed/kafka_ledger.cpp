#include "tools/feed/kafka_ledger.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "tools/format/json.h"
#include "tools/program/report.h"

namespace cleave::feed {
namespace {

constexpr std::string_view kFormat = "1";
constexpr kafka::Partition kPartition{0};
constexpr std::chrono::seconds kSilence{30};

kafka::Settings for_ledger(kafka::Settings settings) {
  // It would warn of each setting that is meant for the producer, which also reports any outage.
  settings["log_level"] = "2";
  settings["allow.auto.create.topics"] = "false";
  settings["fetch.wait.max.ms"] = "500";
  return settings;
}

std::vector<std::string> fields_of(std::string_view text) {
  std::vector<std::string> fields(1);
  for (const char character : text) {
    character == '\t' ? void(fields.emplace_back()) : fields.back().push_back(character);
  }
  return fields;
}

}  // namespace

KafkaLedger::KafkaLedger(kafka::Settings settings, StreamName stream)
    : stream_(std::move(stream)),
      topic_(topic_of(stream_)),
      consumer_(for_ledger(settings)),
      asker_(std::in_place, for_ledger(std::move(settings))) {}

bool KafkaLedger::exists() { return !asker_->partitions_of({topic_}).empty(); }

std::optional<Bookmark> KafkaLedger::read(pq::Waiter& waiter) {
  const kafka::TopicPositions partition{{topic_, {{kPartition, {}}}}};
  const kafka::Offset end = asker_->ends_of(partition).at(topic_).at(kPartition);
  kafka::Offset next = asker_->beginnings_of(partition).at(topic_).at(kPartition);
  consumer_.start(topic_, kPartition, next);
  for (Deadline limit = after(kSilence); next < end;) {
    const std::optional<kafka::Delivery> entry = consumer_.poll(Milliseconds{100});
    if (!entry) {
      if (Clock::now() >= limit) kafka::require(RD_KAFKA_RESP_ERR__TIMED_OUT, topic_);
      waiter.sleep_until({});
      continue;
    }
    take(*entry);
    next = entry->kind == kafka::Delivery::Kind::message ? kafka::next(entry->offset) : end;
    limit = after(kSilence);
  }
  Bookmark bookmark;
  forget_empty_topics(bookmark);
  asker_.reset();
  if (positions_.empty()) return std::nullopt;
  const auto own = positions_.find(stream_.id);
  if (own == positions_.end()) return Bookmark{.position = {}, .same_source = false};
  bookmark.position = own->second;
  return bookmark;
}

void KafkaLedger::read_on() {
  while (const std::optional<kafka::Delivery> entry = consumer_.poll(Milliseconds{0})) take(*entry);
}

void KafkaLedger::take(const kafka::Delivery& entry) {
  if (entry.kind == kafka::Delivery::Kind::failure) {
    throw Error(kUndeliverable, "cannot read the Kafka topic \"{}\": {}", topic_, entry.cause);
  }
  if (!entry.key || !entry.value) return;
  const std::vector<std::string> key = fields_of(*entry.key);
  const std::vector<std::string> value = fields_of(*entry.value);
  if (value[0] != kFormat) {
    throw Error(kUndeliverable, "offset {} of the Kafka topic \"{}\" is not of format {}",
                entry.offset.value(), topic_, kFormat)
        .with_hint("If a later version of cleave wrote it, use that version.");
  }
  if (key[0] == "position" && key.size() == 4 && value.size() == 2) {
    if (key[1] != format::json_string(stream_.database) || key[2] != stream_.slot) return;
    positions_[key[3]] = Lsn::parse(value[1]);
  } else if (key[0] == "topic" && key.size() == 3 && value.size() == 5) {
    Use use{0, value[2], value[3], value[4] == "1"};
    std::from_chars(value[1].data(), value[1].data() + value[1].size(), use.partitions);
    if (use.partitions > 0) uses_[key[1]][key[2]] = std::move(use);
    warn_of_others(key[1]);
  }
}

// Those were deleted since: retention leaves a topic's end where it was.
void KafkaLedger::forget_empty_topics(Bookmark& bookmark) {
  if (uses_.empty()) return;
  std::set<std::string> names;
  for (const auto& [name, users] : uses_) names.insert(name);
  kafka::TopicPositions ends = asker_->ends_of(asker_->partitions_of(names));
  bool had_own = false;
  bool has_own = false;
  for (const std::string& name : names) {
    const auto own = uses_.at(name).find(stream_.id);
    const bool is_own = own != uses_.at(name).end();
    had_own |= is_own;
    if (std::ranges::any_of(ends[name], [](const auto& end) { return end.second.value() > 0; })) {
      has_own |= is_own;
      continue;
    }
    if (is_own && own->second.filled) bookmark.deleted_topics.insert(name);
    uses_.erase(name);
  }
  bookmark.emptied = had_own && !has_own;
}

std::optional<std::int32_t> KafkaLedger::open(const std::string& topic, std::string_view owner) {
  read_on();
  opened_.emplace(topic, false);
  const std::map<std::string, Use>& users = uses_[topic];
  if (users.empty()) return std::nullopt;
  for (const auto& [id, use] : users) {
    if (owner.empty() || use.owner == format::json_string("") ||
        use.owner == format::json_string(owner))
      continue;
    throw Error(kUndeliverable, "the topic \"{}\" of table {} has the records of another table",
                topic, owner)
        .with_detail("That is {} in database {}.", use.owner, use.database)
        .with_hint("Choose a topic, which may also be this one, with --table-topic '{}=TOPIC'.",
                   owner);
  }
  warn_of_others(topic);
  const auto own = users.find(stream_.id);
  return (own != users.end() ? own : users.begin())->second.partitions;
}

void KafkaLedger::warn_of_others(const std::string& topic) {
  const auto opened = opened_.find(topic);
  if (opened == opened_.end()) return;
  for (const auto& [id, use] : uses_[topic]) {
    if (id == stream_.id || std::exchange(opened->second, true)) continue;
    program::report_warning(fmt::format(
        R"(the topic "{}" also has the records of stream {}, from database {}; readers must tell )"
        "them apart by source.stream, or pass each stream its own --topic-prefix",
        topic, id, use.database));
  }
}

KafkaLedger::Entry KafkaLedger::position_entry(Lsn position) const {
  return {fmt::format("position\t{}\t{}\t{}", format::json_string(stream_.database), stream_.slot,
                      stream_.id),
          fmt::format("{}\t{}", kFormat, position.text())};
}

KafkaLedger::Entry KafkaLedger::topic_entry(const std::string& topic, std::string_view owner,
                                            std::int32_t partitions, bool filled) const {
  return {fmt::format("topic\t{}\t{}", topic, stream_.id),
          fmt::format("{}\t{}\t{}\t{}\t{:d}", kFormat, partitions, format::json_string(owner),
                      format::json_string(stream_.database), filled)};
}

}  // namespace cleave::feed
