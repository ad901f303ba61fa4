#include "kafka/time_order.h"

#include <algorithm>
#include <limits>

namespace cleave::kafka {
namespace {

constexpr std::int64_t kAtOnce = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kEmpty = std::numeric_limits<std::int64_t>::max();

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
  Held& held = lane.held.emplace_back(
      Held{delivery.kind, delivery.marked, delivery.key.has_value(), delivery.value.has_value(),
           static_cast<std::uint32_t>(key.size()), delivery.offset,
           is_message ? std::min(delivery.timestamp, kEmpty - 1) : kAtOnce, ""});
  held.text.reserve(key.size() + rest.size());
  held.text.append(key).append(rest);
  if (lane.held.size() == 1) fronts_[at] = held.timestamp;
  if (is_message) lane.next = next(delivery.offset);
  lane.bytes += held.footprint();
  bytes_ += held.footprint();
}

std::optional<Delivery> TimeOrder::take() {
  if (bytes_ == 0 || awaited_ > 0) return std::nullopt;
  const auto first = std::ranges::min_element(fronts_);
  if (*first != crowded_ && *first != kAtOnce && std::count(first, fronts_.end(), *first) > 1) {
    crowded_ = *first;
  }
  tied_ = *first == crowded_;
  Lane& lane = lanes_[first - fronts_.begin()];
  Held& held = lane.held.front();
  lane.bytes -= held.footprint();
  bytes_ -= held.footprint();
  taken_ = std::move(held.text);
  const std::string_view text = taken_;
  Delivery delivery{held.kind, "", Partition{static_cast<int>(first - fronts_.begin())},
                    held.offset};
  const bool is_message = held.kind == Delivery::Kind::message;
  delivery.marked = held.marked;
  if (held.has_key) delivery.key = text.substr(0, held.key_size);
  if (held.has_value) delivery.value = text.substr(held.key_size);
  if (is_message) delivery.timestamp = held.timestamp;
  if (!is_message) delivery.cause = text;
  lane.idle = !is_message || (lane.end && next(held.offset) >= *lane.end);
  lane.held.pop_front();
  *first = lane.held.empty() ? kEmpty : lane.held.front().timestamp;
  awaited_ += lane.awaited() ? 1 : 0;
  return delivery;
}

}  // namespace cleave::kafka
