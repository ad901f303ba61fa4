#include "tools/sync/feed.h"

#include <algorithm>

#include "tools/sync/source_decoder.h"

namespace cleave::sync {

Feed::Feed(const Context& context, const SourceConfig& source, const Claim& claim,
           const Stored& stored, std::optional<Positions> ends, Brokers& brokers, LoadQueue& queue)
    : context_(context),
      format_(source.format),
      topic_(claim.topic()),
      identity_(stored.identity),
      ends_(std::move(ends)),
      consumer_(brokers.consumer()),
      queue_(queue),
      fit_(context, source, topic_, brokers),
      intake_of_(stored.positions.size()) {
  std::map<std::string, Positions> by_name;
  for (const auto& [partition, offset] : stored.positions) {
    const bool apart = source.format == Format::maxwell;
    by_name[apart ? fmt::format("{}-{}", topic_, partition.value() + 1) : topic_][partition] =
        offset;
  }
  const Intake::Links links{brokers, fit_, outbox_,
                            decoder_for(context, source, fit_.tables(), brokers.waiter())};
  for (const auto& [name, positions] : by_name) {
    Intake& intake = intakes_.emplace_back(
        context, source, std::make_shared<Pipeline>(context, source.name, name, claim, positions),
        ends_, stored.marks, links);
    for (const auto& [partition, offset] : positions) intake_of_.at(partition.value()) = &intake;
  }
  rewind();
}

Feed::~Feed() {
  for (const Intake& intake : intakes_) leave(intake);
}

// Reads on from where the intakes are.
void Feed::rewind() {
  for (const Intake& intake : intakes_) {
    leave(intake);
    if (paused_ || !intake.wants_more()) continue;
    reading_.insert(&intake);
    for (const auto& [partition, offset] : intake.positions()) {
      order_.open(partition, offset, ends_ ? std::optional{ends_->at(partition)} : std::nullopt);
      consumer_.start(topic_, partition, offset);
    }
  }
}

void Feed::leave(const Intake& intake) {
  if (reading_.erase(&intake) == 0) return;
  for (const auto& [partition, offset] : intake.positions()) {
    consumer_.stop(topic_, partition);
    order_.close(partition);
    ahead_.erase(partition);
  }
}

bool Feed::accept(kafka::Delivery delivery, Buffering buffering) {
  if (delivery.partition.value() < 0) {
    stop(Error(sqlstate::kIoError, "topic {}: {}", topic_, delivery.cause));
    return false;
  }
  // The two halves of a change of key.
  delivery.marked =
      format_ == Format::debezium && delivery.value &&
      (consumer_.has_header("__debezium.newkey") || consumer_.has_header("__debezium.oldkey"));
  order_.add(delivery);
  pass_some();
  if (buffering.bytes > buffering.limit && order_.bytes(delivery.partition) > share_of(buffering)) {
    consumer_.stop(topic_, delivery.partition);
    ahead_.insert(delivery.partition);
  }
  return has_ready();
}

// What a partition may hold once the source holds too much.
std::size_t Feed::share_of(Buffering buffering) const {
  return buffering.overflows() ? 0 : buffering.limit / 2 / partitions();
}

void Feed::pass_some() {
  for (int left = 64; left > 0 && can_pass() && !has_ready(); --left) hand_on(*order_.take());
}

void Feed::hand_on(const kafka::Delivery& delivery) {
  Intake& intake = *intake_of_[delivery.partition.value()];
  if (intakes_.size() == 1) return intake.accept(delivery, order_.tied(), nullptr);
  intake.accept(delivery, false, [this](const Entry& entry) {
    if (!crossings_.needs_barrier(entry)) return;
    for (Intake& each : intakes_) each.close_batch();
    outbox_.add_barrier();
  });
}

void Feed::tend(bool close_all, Buffering buffering) {
  bool met = false;
  for (Intake& intake : intakes_) {
    met |= !paused_ && intake.settle_meetings();
    if (!intake.wants_more()) leave(intake);
  }
  if (met) rewind();
  for (Intake& intake : intakes_) {
    if (intake.overdue()) intake.close_batch_soon();
    if (close_all || !intake.wants_more() ||
        (intake.closing() && order_.at_rest() && !intake.awaits_half())) {
      intake.close_batch();
    }
  }
  std::erase_if(ahead_, [&](Partition partition) {
    if (order_.bytes(partition) > share_of(buffering) / 2) return false;
    consumer_.start(topic_, partition, order_.next_of(partition));
    return true;
  });
}

void Feed::set_paused(bool paused) {
  if (std::exchange(paused_, paused) != paused) rewind();
}

void Feed::release() { queue_.push(outbox_); }

void Feed::stop(const Error& cause) {
  for (Intake& intake : intakes_) intake.pipeline().stop(cause);
}

bool Feed::wants_more() const { return std::ranges::any_of(intakes_, &Intake::wants_more); }

bool Feed::backed_up() const {
  return std::ranges::any_of(intakes_, [&](const Intake& intake) {
    return queue_.backlog(intake.pipeline()).batches > context_.config.queue_size;
  });
}

std::size_t Feed::footprint() const {
  std::size_t bytes = 0;
  for (const Intake& intake : intakes_) {
    bytes += intake.footprint() + queue_.backlog(intake.pipeline()).bytes;
  }
  return bytes;
}

bool Feed::finished() {
  bool all = !has_ready();
  for (Intake& intake : intakes_) {
    const bool done = !has_ready() && !intake.wants_more() && intake.footprint() == 0 &&
                      queue_.backlog(intake.pipeline()).batches == 0;
    if (done) intake.report_failure();
    all &= done;
  }
  return all;
}

}  // namespace cleave::sync
