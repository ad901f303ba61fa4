#include "tools/sync/intake.h"

#include <algorithm>

#include "tools/program/report.h"
#include "tools/sync/source_decoder.h"

namespace cleave::sync {
namespace {

constexpr std::size_t kLargestBatch = std::size_t{16} << 20U;
constexpr std::chrono::seconds kMeetingPatience{5};

// The same for all who meet. Debezium's truncates have none.
Stamp meeting_of(const Change& event) {
  Stamp stamp = event.stamp.value_or(Stamp{NodeId{}, event.event.position});
  if (event.half == Half::arriving) --stamp.index;
  return stamp;
}

}  // namespace

Intake::Intake(const Context& context, const SourceConfig& source,
               std::shared_ptr<Pipeline> pipeline, std::optional<Positions> ends, Marks marks,
               Links links)
    : context_(context),
      source_(source),
      pipeline_(std::move(pipeline)),
      links_(std::move(links)),
      tables_(links_.fit.tables()),
      decoder_(links_.decoder),
      read_(pipeline_->committed()),
      ends_(std::move(ends)),
      marks_(std::move(marks)) {
  told = read_;
}

bool Intake::wants_more() const {
  if (halted_ || pipeline_->phase() != Pipeline::Phase::running) return false;
  // An offset past the end is read too, for Kafka to refuse it.
  return !ends_ || std::ranges::any_of(read_, [&](const auto& position) {
    return position.second != ends_->at(position.first);
  });
}

void Intake::report_failure() {
  if (failure_) pipeline_->stop(*failure_);
}

void Intake::accept(const kafka::Delivery& delivery, bool tied, const Witness& witness) {
  using Kind = kafka::Delivery::Kind;
  const Record record{delivery.partition, delivery.offset,    delivery.key,
                      delivery.value,     delivery.timestamp, delivery.marked};
  const Offset position = read_.at(record.partition);
  if (halted_ || pipeline_->phase() != Pipeline::Phase::running) return;
  if (delivery.kind == Kind::missing_offset) {
    return fail({record.partition, position},
                fmt::format("Kafka does not have this offset ({})", delivery.cause),
                fmt::format("Retention has removed it, or the topic was cut short. Load the tables "
                            "anew, then set next_offset in {}.offsets.",
                            context_.config.offsets_schema));
  }
  if (delivery.kind == Kind::failure) {
    return fail({record.partition, position}, delivery.cause, "Remove the cause and start again.");
  }
  if (record.offset < position) return;
  if (waiting_.contains(record.partition)) {
    if (delivery.kind == Kind::message) look_ahead(record);
    return;
  }
  const Offset reached =
      ends_ ? std::min(record.offset, ends_->at(record.partition)) : record.offset;
  if (delivery.kind == Kind::message && (!ends_ || reached < ends_->at(record.partition))) {
    if (closing_ && tie_ != record.timestamp && !awaits_half()) close_batch();
    tie_ = tied ? std::optional{record.timestamp} : std::nullopt;
    take(record, witness);
  } else if (reached > position) {
    // Transaction markers and compaction leave offsets that have no message.
    add({{record.partition, Offset{reached.value() - 1}}});
  }
  if (!batch_) return;
  if (batch_->footprint() >= 2 * kLargestBatch) return close_batch();
  if (batch_->footprint() >= kLargestBatch ||
      batch_->entries().size() >= context_.config.batch_size) {
    close_batch_soon();
  }
}

Entry Intake::decode(const Record& record, std::string& fault) {
  Entry entry{record};
  if (!context_.config.dead_letters) entry.record.key = entry.record.value = std::nullopt;
  Decoded decoded;
  try {
    decoded = decode_by_source_key(record);
  } catch (const Error& error) {
    if (!blames_the_message(error)) throw;
    entry.fault = fault = cause_of(error);
  }
  entry.decoded = Change{decoded};
  // It is never a dead letter: every message after it would be one too.
  if (const std::optional<Error> error = links_.fit.objection(decoded, record, *pipeline_)) {
    fail(record, error->message(), error->hint());
  }
  if (decoded.dropped_nul && !std::exchange(warned_of_nul_, true)) {
    program::report_warning(
        fmt::format("topic {}, partition {}, offset {}: NUL characters are left out, since text "
                    "cannot hold them",
                    pipeline_->topic(), record.partition.value(), record.offset.value()));
  }
  return entry;
}

// The source's key is looked at once in each batch, and when a message does not fit the last one.
Decoded Intake::decode_by_source_key(const Record& record) {
  try {
    const Decoded decoded = decoder_->decode(record.key, record.value);
    const bool has_row = decoded.event.row || decoded.event.old_key;
    if (!has_row || !keyed_.insert(decoded.table).second) return decoded;
    adopt_key(*decoded.table, record, decoded.hides_identity);
  } catch (const Error& error) {
    if (!blames_the_message(error) || source_.format != Format::debezium ||
        !adopt_key(*tables_.begin()->second, record, false)) {
      throw;
    }
  }
  return decoder_->decode(record.key, record.value);
}

// Whether the key has changed.
bool Intake::adopt_key(const Shape& shape, const Record& record, bool hides_identity) {
  std::vector<std::string> fields;
  if (hides_identity) fields = context_.targets.of(shape).identity;
  try {
    if (record.key && fields.empty()) fields = decoder_->key_fields(*record.key);
  } catch (const Error& error) {
    // A key in some other format names nothing.
    if (!blames_the_message(error)) throw;
  }
  const Shape& keyed = context_.targets.keyed_by(shape.id, fields).shape;
  if (&keyed == &shape) return false;
  close_batch();
  keyed_.insert(&keyed);
  for (auto& [name, table] : tables_) table = table == &shape ? &keyed : table;
  decoder_ = decoder_for(context_, source_, tables_, links_.brokers.waiter());
  return true;
}

void Intake::take(const Record& record, const Witness& witness) {
  const bool debezium = source_.format == Format::debezium;
  if (debezium && record.key && record.value.value_or("").empty()) return take_tombstone(record);
  std::string fault;
  const Entry entry = decode(record, fault);
  if (halted_) return;
  const Event& event = entry.decoded.event;
  if (debezium) deleted_[record.partition] = event.row ? "" : record.key.value_or("");
  halted_ = entry.fault && !context_.config.dead_letters;
  if (marks_.has_seen(entry)) return add({{record.partition, record.offset}});
  if (entry.decoded.half != Half::none) return attend(entry, 2);
  if (entry.decoded.table != nullptr && entry.decoded.event.truncates) return take_truncate(entry);
  // A tie has put it before its delete.
  if (record.marked && event.inherits && !halves_.contains(event.position)) return attend(entry, 2);
  if (witness) witness(entry);
  add(entry);
}

// It follows its delete, unless compaction has removed that. After a repeat from cleave stream it
// must be dropped like the repeat, although it has no stamp.
void Intake::take_tombstone(Record record) {
  const Entry nothing{{record.partition, record.offset}};
  const bool after_gap = record.offset > read_.at(record.partition);
  if (std::exchange(deleted_[record.partition], "") == *record.key ||
      (!after_gap && marks_.knows(record.partition))) {
    return add(nothing);
  }
  record.value = R"({"op":"d"})";
  std::string fault;
  Entry entry = decode(record, fault);
  entry.decoded.event.tombstone = true;
  if (entry.fault && !after_gap) return add(nothing);
  halted_ = entry.fault && !context_.config.dead_letters;
  add(entry);
}

void Intake::take_truncate(const Entry& entry) {
  const Record& record = entry.record;
  const std::optional<Stamp>& stamp = entry.decoded.stamp;
  if (source_.truncates == Truncates::skip) return add({{record.partition, record.offset}});
  if (source_.truncates != Truncates::safe) return add(entry);
  if (context_.targets.of(*entry.decoded.table).sources > 1 ||
      (stamp && marks_.knows_other_stream_than(stamp->stream))) {
    return refuse_truncate(record, "would remove the rows of other source tables");
  }
  const Positions ends = links_.brokers.ends_of(pipeline_->topic());
  // The copies that cleave stream sends may still be on their way.
  const bool alone = !stamp && std::ranges::all_of(ends, [&](const auto& end) {
    return end.first == record.partition || end.second == Offset{0};
  });
  alone ? add(entry) : attend(entry, ends.size());
}

void Intake::attend(const Entry& entry, std::size_t expected) {
  const Stamp stamp = meeting_of(entry.decoded);
  Meeting& meeting = meetings_[stamp];
  meeting.expected = expected;
  meeting.patience = after(kMeetingPatience);
  meeting.arrived.add(entry);
  waiting_[entry.record.partition] = stamp;
}

// Both halves may be in one partition. The second then takes the first's offset, and passes for a
// repeat when it is read again.
void Intake::look_ahead(const Record& record) {
  const Stamp stamp = waiting_.at(record.partition);
  Batch& arrived = meetings_.at(stamp).arrived;
  if (arrived.entries().size() != 1 || arrived.entries().front().decoded.half != Half::leaving)
    return;
  std::string fault;
  Entry entry = decode(record, fault);
  if (halted_ || entry.decoded.half != Half::arriving || meeting_of(entry.decoded) != stamp) return;
  entry.record.offset = arrived.entries().front().record.offset;
  arrived.add(entry);
}

// In a batch of their own, so that all partitions pass the place in one transaction.
void Intake::conclude(std::span<const Entry> arrived) {
  if (arrived.front().decoded.event.inherits) {
    waiting_.erase(arrived.front().record.partition);
    return add(arrived.front());
  }
  close_batch();
  for (const Entry& entry : arrived) {
    waiting_.erase(entry.record.partition);
    if (entry.decoded.half != Half::leaving) add(entry);
  }
  for (Entry entry : arrived) {
    if (entry.decoded.half != Half::leaving ||
        read_.at(entry.record.partition) > entry.record.offset)
      continue;
    // The other half removes the old row.
    entry.decoded.table = nullptr;
    add(entry);
  }
  close_batch();
}

bool Intake::settle_meetings() {
  if (halted_) return false;
  bool any = false;
  for (auto next = meetings_.begin(); next != meetings_.end();) {
    const auto meeting = next++;
    if (meeting->second.arrived.entries().size() < meeting->second.expected) continue;
    conclude(meeting->second.arrived.entries());
    meetings_.erase(meeting);
    any = true;
  }
  for (auto& [stamp, meeting] : meetings_) {
    if (any) meeting.patience = after(kMeetingPatience);
    give_up_if_hopeless(meeting);
  }
  return any;
}

void Intake::give_up_if_hopeless(Meeting& meeting) {
  if (Clock::now() < meeting.patience) return;
  if (!meeting.limits) meeting.limits = ends_ ? *ends_ : links_.brokers.ends_of(pipeline_->topic());
  for (const auto& [partition, offset] : read_) {
    if (!waiting_.contains(partition) && offset < (*meeting.limits)[partition]) return;
  }
  const Entry& first = meeting.arrived.entries().front();
  // Its delete was loaded before, and the target may have the row.
  if (first.decoded.event.inherits) {
    meeting.expected = 1;
    return;
  }
  if (first.decoded.half == Half::none) {
    // cleave stream leaves the partitions that a topic has gained empty.
    if (first.decoded.stamp && std::ranges::all_of(*meeting.limits, [&](const auto& end) {
          return waiting_.contains(end.first) || end.second == Offset{0};
        })) {
      meeting.expected = meeting.arrived.entries().size();
      return;
    }
    return refuse_truncate(first.record,
                           "has no order among the messages of the topic's other partitions");
  }
  fail(first.record, "the other half of a change of key is missing",
       "Start again once cleave stream has sent it.");
}

// It is never a dead letter: skipping it would leave any number of rows behind.
void Intake::refuse_truncate(const Record& record, std::string_view reason) {
  fail(record, fmt::format("a truncate {}", reason),
       fmt::format("Set {}.truncates to apply or skip.", source_.name));
}

void Intake::fail(const Record& record, std::string_view cause, std::string_view hint) {
  halted_ = true;
  failure_ = Error(kUnreadable, "topic {}, partition {}, offset {}: {}", pipeline_->topic(),
                   record.partition.value(), record.offset.value(), cause)
                 .with_hint("{}", hint);
}

void Intake::add(const Entry& entry) {
  if (!batch_) batch_ = std::make_unique<Batch>();
  batch_->add(entry);
  marks_.note(entry);
  read_[entry.record.partition] = next(entry.record.offset);
  const Lsn position = entry.decoded.event.position;
  if (!entry.record.marked || position == Lsn{} || halves_.erase(position) > 0) return;
  halves_.insert(position);
  halves_until_ = after(kMeetingPatience);
  if (const auto heir = meetings_.find(meeting_of(entry.decoded)); heir != meetings_.end()) {
    heir->second.expected = 1;
  }
}

void Intake::close_batch() {
  closing_ = false;
  if (!batch_) return;
  links_.outbox.add(pipeline_, std::move(batch_));
  keyed_.clear();
  halves_.clear();
}

void Intake::close_batch_soon() {
  closing_ = true;
  if (!tie_ && !awaits_half()) close_batch();
}

}  // namespace cleave::sync
