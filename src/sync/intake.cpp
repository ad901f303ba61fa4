#include "sync/intake.h"

#include <algorithm>

namespace cleave::sync {
namespace {

constexpr std::size_t kLargestBatch = std::size_t{16} << 20U;
constexpr std::chrono::seconds kTruncatePatience{5};

}  // namespace

Intake::Intake(const Context& context, const SourceConfig& source,
               std::shared_ptr<Pipeline> pipeline, std::optional<Positions> ends, LoadQueue& queue)
    : context_(context),
      source_(source),
      pipeline_(std::move(pipeline)),
      queue_(queue),
      read_(pipeline_->committed()),
      ends_(std::move(ends)) {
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
  if (barrier_ && barrier_->reached.contains(record.partition)) return false;
  const Offset reached =
      ends_ ? std::min(record.offset, ends_->at(record.partition)) : record.offset;
  if (delivery.kind == Kind::message && (!ends_ || reached < ends_->at(record.partition))) {
    decode(record, ends_of);
  } else if (reached > position) {
    // Transaction markers and compaction leave offsets that have no message.
    add({{record.partition, Offset{reached.value() - 1}}});
  }
  if (!batch_ || (batch_->entries().size() < context_.config.batch_size &&
                  batch_->footprint() < kLargestBatch)) {
    return false;
  }
  hand_over();
  return true;
}

void Intake::decode(const Record& record, const EndsOf& ends_of) {
  const bool dead_letters = context_.config.dead_letters;
  Entry entry{dead_letters ? record : Record{record.partition, record.offset}};
  std::optional<std::string> fault;
  try {
    entry.decoded = decoder_->decode(record.key, record.value);
  } catch (const Error& error) {
    fault = error.message() + (error.detail().empty() ? "" : ": " + error.detail());
  }
  if (entry.decoded.table != nullptr && entry.decoded.event.truncates) {
    if (source_.truncates == Truncates::skip) entry.decoded.table = nullptr;
    if (source_.truncates == Truncates::safe && !may_truncate_now(entry, ends_of)) return;
  }
  if (fault) entry.fault = *fault;
  halted_ = fault && !dead_letters;
  add(entry);
}

bool Intake::may_truncate_now(const Entry& entry, const EndsOf& ends_of) {
  const Record record{entry.record.partition, entry.record.offset};
  if (context_.targets.of(*entry.decoded.table).sources > 1) {
    refuse_truncate(record, "would remove the rows of other source tables");
    return false;
  }
  if (!barrier_) {
    const Positions ends = ends_of(pipeline_->topic());
    const bool alone = std::ranges::all_of(ends, [&](const auto& end) {
      return end.first == record.partition || end.second == Offset{0};
    });
    if (alone) return true;
    barrier_ = {ends.size(), after(kTruncatePatience)};
  }
  barrier_->reached.emplace(record.partition, Entry{record, entry.decoded});
  return false;
}

bool Intake::settle_truncate(const EndsOf& ends_of) {
  if (!barrier_ || halted_) return false;
  const std::map<Partition, Entry>& reached = barrier_->reached;
  if (reached.size() == barrier_->partitions) {
    // In a batch of their own, so that all partitions pass the truncate in one transaction.
    hand_over();
    for (const auto& [partition, entry] : reached) add(entry);
    hand_over();
    barrier_.reset();
    return true;
  }
  if (Clock::now() < barrier_->patience) return false;
  if (!barrier_->limits) barrier_->limits = ends_ ? *ends_ : ends_of(pipeline_->topic());
  for (const auto& [partition, offset] : read_) {
    if (!reached.contains(partition) && offset < (*barrier_->limits)[partition]) return false;
  }
  refuse_truncate(reached.begin()->second.record,
                  "has no order among the messages of the topic's other partitions");
  return false;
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
  read_[entry.record.partition] = next(entry.record.offset);
}

void Intake::hand_over() {
  if (batch_) queue_.push(pipeline_, std::move(batch_));
}

}  // namespace cleave::sync
