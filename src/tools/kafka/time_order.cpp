#include "tools/kafka/time_order.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace cleave::kafka {
namespace {

constexpr std::int64_t kAtOnce = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kEmpty = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kLargestBlock = std::size_t{32} << 10U;

}  // namespace

void TimeOrder::open(Partition partition, Offset from, std::optional<Offset> end) {
  const auto at = static_cast<std::size_t>(partition.value());
  lanes_.resize(std::max(lanes_.size(), at + 1));
  fronts_.resize(lanes_.size(), kEmpty);
  close(partition);
  lanes_[at] = {true, end && from >= *end, from, end, 0, {}};
  awaited_ += lanes_[at].awaited() ? 1 : 0;
}

void TimeOrder::close(Partition partition) {
  if (partition.value() >= std::ssize(lanes_)) return;
  Lane& lane = lanes_[partition.value()];
  awaited_ -= lane.awaited() ? 1 : 0;
  bytes_ -= lane.bytes;
  lane = {};
  first_.reset();
  fronts_[partition.value()] = kEmpty;
}

void TimeOrder::add(const Delivery& delivery) {
  const auto at = static_cast<std::size_t>(delivery.partition.value());
  if (at >= lanes_.size() || !lanes_[at].open) return;
  Lane& lane = lanes_[at];
  const bool is_message = delivery.kind == Delivery::Kind::message;
  const std::string_view key = delivery.key.value_or("");
  const std::string_view rest = delivery.value.value_or(delivery.cause);
  awaited_ -= lane.awaited() ? 1 : 0;
  const std::size_t size = key.size() + rest.size();
  const Buffered& buffered = lane.buffered.emplace_back(
      Buffered{delivery.kind, delivery.marked, delivery.key.has_value(), delivery.value.has_value(),
               static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(size),
               delivery.offset, is_message ? std::min(delivery.timestamp, kEmpty - 1) : kAtOnce});
  if (size > 0) {
    if (lane.blocks.empty() || lane.blocks.back().capacity() - lane.blocks.back().size() < size) {
      // Whole messages of this size fill it.
      const std::size_t count = std::min(lane.bytes, kLargestBlock) / size + 1;
      lane.blocks.emplace_back().reserve(count * size);
    }
    lane.blocks.back().append(key).append(rest);
  }
  if (lane.buffered.size() == 1) {
    fronts_[at] = buffered.timestamp;
    first_.reset();
  }
  if (is_message) lane.next = next(delivery.offset);
  lane.bytes += buffered.footprint();
  bytes_ += buffered.footprint();
}

void TimeOrder::choose_lane() {
  const auto first = std::ranges::min_element(fronts_);
  if (*first != crowded_ && *first != kAtOnce && std::count(first, fronts_.end(), *first) > 1) {
    crowded_ = *first;
  }
  tied_ = *first == crowded_;
  first_ = first - fronts_.begin();
}

std::string_view TimeOrder::take_text(Lane& lane, std::size_t size) {
  if (size == 0) return "";
  const std::size_t start = std::exchange(lane.taken, lane.taken + size);
  if (lane.taken < lane.blocks.front().size()) return {&lane.blocks.front()[start], size};
  spent_ = std::move(lane.blocks.front());
  lane.blocks.pop_front();
  lane.taken = 0;
  return {&spent_[start], size};
}

std::optional<Delivery> TimeOrder::take() {
  // It is built in place, since a copy of what was just written stalls the processor.
  std::optional<Delivery> taken;
  if (!can_take()) return taken;
  if (!first_) choose_lane();
  const std::size_t at = *first_;
  Lane& lane = lanes_[at];
  const Buffered& buffered = lane.buffered.front();
  lane.bytes -= buffered.footprint();
  bytes_ -= buffered.footprint();
  const std::string_view text = take_text(lane, buffered.size);
  Delivery& delivery = taken.emplace();
  delivery.kind = buffered.kind;
  delivery.topic = "";
  delivery.partition = Partition{static_cast<int>(at)};
  delivery.offset = buffered.offset;
  const bool is_message = buffered.kind == Delivery::Kind::message;
  delivery.marked = buffered.marked;
  if (buffered.has_key) delivery.key = text.substr(0, buffered.key_size);
  if (buffered.has_value) delivery.value = text.substr(buffered.key_size);
  if (is_message) delivery.timestamp = buffered.timestamp;
  if (!is_message) delivery.cause = text;
  lane.idle = !is_message || (lane.end && next(buffered.offset) >= *lane.end);
  lane.buffered.pop_front();
  const std::int64_t front = lane.buffered.empty() ? kEmpty : lane.buffered.front().timestamp;
  if (std::exchange(fronts_[at], front) != front) first_.reset();
  awaited_ += lane.awaited() ? 1 : 0;
  return taken;
}

}  // namespace cleave::kafka
