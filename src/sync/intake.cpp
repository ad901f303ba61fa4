#include "sync/intake.h"

#include <algorithm>

namespace cleave::sync {
namespace {

constexpr std::size_t kLargestBatch = std::size_t{16} << 20U;
constexpr std::size_t kWorthLoading = 2048;
constexpr std::chrono::seconds kMeetingPatience{5};

// The same for all who meet. Debezium's truncates have none.
Stamp meeting_of(const Decoded& event) {
  Stamp stamp = event.stamp.value_or(Stamp{});
  if (event.half == Half::arriving) --stamp.index;
  return stamp;
}

}  // namespace

Intake::Intake(const Context& context, const SourceConfig& source,
               std::shared_ptr<Pipeline> pipeline, std::optional<Positions> ends, Marks marks,
               LoadQueue& queue)
    : context_(context),
      source_(source),
      pipeline_(std::move(pipeline)),
      queue_(queue),
      read_(pipeline_->committed()),
      ends_(std::move(ends)),
      marks_(std::move(marks)) {
  Mappings tables;
  for (const Mapping& mapping : source.mappings) {
    if (mapping.topic != pipeline_->topic()) continue;
    tables[mapping.source_table] = &context.targets.of(mapping).shape;
  }
  decoder_ = make_decoder(source.format, std::move(tables), source.decoding);
  told = read_;
}

bool Intake::wants_more() const {
  if (halted_ || pipeline_->phase() != Pipeline::Phase::running) return false;
  // An offset past the end is read too, for Kafka to refuse it.
  return !ends_ || std::ranges::any_of(read_, [&](const auto& position) {
    return position.second != ends_->at(position.first);
  });
}

bool Intake::finished() {
  if (wants_more()) return false;
  hand_over();
  if (queue_.backlog(*pipeline_).batches > 0) return false;
  if (failure_) pipeline_->stop(*failure_);
  return true;
}

bool Intake::accept(const Consumer::Delivery& delivery, const EndsOf& ends_of) {
  using Kind = Consumer::Delivery::Kind;
  const Record& record = delivery.record;
  const Offset position = read_.at(record.partition);
  if (halted_ || pipeline_->phase() != Pipeline::Phase::running) return false;
  if (delivery.kind == Kind::failure) {
    fail({record.partition, position}, delivery.failure,
         fmt::format("Load the tables anew, then set next_offset in {}.offsets.",
                     context_.config.offsets_schema));
    return false;
  }
  if (record.offset < position) return false;
  if (waiting_.contains(record.partition)) {
    if (delivery.kind == Kind::message) look_ahead(record);
    return false;
  }
  const Offset reached =
      ends_ ? std::min(record.offset, ends_->at(record.partition)) : record.offset;
  if (delivery.kind == Kind::message && (!ends_ || reached < ends_->at(record.partition))) {
    take(record, ends_of);
  } else if (reached > position) {
    // Transaction markers and compaction leave offsets that have no message.
    add({{record.partition, Offset{reached.value() - 1}}});
  }
  if (!batch_ || !is_due(*batch_)) return false;
  hand_over();
  return true;
}

// A drain loads what it has while the target is idle, so that reading and loading overlap.
bool Intake::is_due(const Batch& batch) const {
  const std::size_t size = batch.entries().size();
  return size >= context_.config.batch_size || batch.footprint() >= kLargestBatch ||
         (context_.drain && size % kWorthLoading == 0 && queue_.idle());
}

Entry Intake::decode(const Record& record, std::string& fault) {
  Entry entry{context_.config.dead_letters ? record : Record{record.partition, record.offset}};
  try {
    entry.decoded = decoder_->decode(record.key, record.value);
  } catch (const Error& error) {
    entry.fault = fault = error.message() + (error.detail().empty() ? "" : ": " + error.detail());
  }
  return entry;
}

void Intake::take(const Record& record, const EndsOf& ends_of) {
  std::string fault;
  const Entry entry = decode(record, fault);
  halted_ = entry.fault && !context_.config.dead_letters;
  if (marks_.has_seen(entry)) return add({{record.partition, record.offset}});
  if (entry.decoded.half != Half::none) return attend(entry, 2);
  entry.decoded.table != nullptr&& entry.decoded.event.truncates ? take_truncate(entry, ends_of)
                                                                 : add(entry);
}

void Intake::take_truncate(const Entry& entry, const EndsOf& ends_of) {
  const Record& record = entry.record;
  if (source_.truncates == Truncates::skip) return add({{record.partition, record.offset}});
  if (source_.truncates != Truncates::safe) return add(entry);
  if (context_.targets.of(*entry.decoded.table).sources > 1) {
    return refuse_truncate(record, "would remove the rows of other source tables");
  }
  const Positions ends = ends_of(pipeline_->topic());
  // The copies that cleave stream sends may still be on their way.
  const bool alone = !entry.decoded.stamp && std::ranges::all_of(ends, [&](const auto& end) {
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
  if (entry.decoded.half != Half::arriving || meeting_of(entry.decoded) != stamp) return;
  entry.record.offset = arrived.entries().front().record.offset;
  arrived.add(entry);
}

// In a batch of their own, so that all partitions pass the place in one transaction.
void Intake::conclude(std::span<const Entry> arrived) {
  hand_over();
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
  hand_over();
}

bool Intake::settle_meetings(const EndsOf& ends_of) {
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
    give_up_if_hopeless(meeting, ends_of);
  }
  return any;
}

void Intake::give_up_if_hopeless(Meeting& meeting, const EndsOf& ends_of) {
  if (Clock::now() < meeting.patience) return;
  if (!meeting.limits) meeting.limits = ends_ ? *ends_ : ends_of(pipeline_->topic());
  for (const auto& [partition, offset] : read_) {
    if (!waiting_.contains(partition) && offset < (*meeting.limits)[partition]) return;
  }
  const Entry& first = meeting.arrived.entries().front();
  if (first.decoded.half == Half::none) {
    return refuse_truncate(first.record,
                           "has no order among the messages of the topic's other partitions");
  }
  fail(first.record, "the other half of a change of key is missing",
       "Start again once cleave stream has sent it, with one process for the whole topic.");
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
}

void Intake::hand_over() {
  if (batch_) queue_.push(pipeline_, std::move(batch_));
}

}  // namespace cleave::sync
