#include "tools/sync/merge.h"

namespace cleave::sync {

using change::Tuple;

Merge::Merge(const Shape& shape, const KeyClasses& classes, std::span<const Event> events)
    : shape_(&shape), classes_(&classes) {
  by_key_.reserve(events.size());
  for (const Event& event : events) {
    if (event.inherits) bequests_[event.position];
  }
  for (std::size_t column = 0; column < shape.columns.size(); ++column) {
    if (shape.columns[column].in_key) key_columns_.push_back(column);
  }
}

void Merge::add(const Event& event, const Record& record) {
  if (event.truncates) {
    by_key_.clear();
    slots_.clear();
    rivals_.clear();
    empties_ = true;
  }
  if (!event.old_key && !event.row) return;
  const auto [old, untouched] = slot_of(event.old_key ? *event.old_key : *event.row);
  const std::optional<Slot> rival = untouched ? std::nullopt : outliving(*old, record);
  const bool inserted = untouched ? event.creates && !event.old_key : old->began_with_insert;
  Slot earlier = std::exchange(*old, Slot{old->key, {}, {}, inserted, &record});
  if (untouched) earlier.origin = earlier.key;
  if (const auto bequest = bequests_.find(event.position); bequest != bequests_.end()) {
    if (!event.row) bequest->second = lasting(earlier, *old);
    if (event.inherits && bequest->second) earlier = *bequest->second;
  }
  if (rival && (event.old_key || !event.row)) *old = *rival;
  if (rival && !event.old_key && event.row) rivals_.emplace(old, *rival);
  if (!event.row) return;
  Slot& slot = event.old_key ? *slot_of(*event.row).first : *old;
  slot = {slot.key, event.row, {}, slot.began_with_insert, &record};
  if (!event.row->has_unchanged()) return;
  if (!earlier.row && earlier.origin) {
    slot.origin = earlier.origin;
  } else if (earlier.row) {
    // A row that is updated again and again would otherwise hold its large value once each time.
    slot.row = Tuple{completed_[&slot] = event.row->completed_from(*earlier.row)};
    if (slot.row->has_unchanged()) slot.origin = earlier.origin;
  } else {
    throw Error(sqlstate::kWrongState, "an update keeps a large value of a deleted row");
  }
}

// A completed row lasts only until its slot has the next.
Merge::Slot Merge::lasting(Slot copy, const Slot& slot) {
  if (copy.row && completed_.contains(&slot))
    copy.row = Tuple{texts_.emplace_back(copy.row->bytes())};
  return copy;
}

// When a key changes only its spelling, the delete and the insert go to two partitions, and may
// have one timestamp. A delete is about a row of its own partition, so the other's outlives it.
std::optional<Merge::Slot> Merge::outliving(const Slot& slot, const Record& record) {
  const auto is_rival = [&](const Slot& other) {
    return other.row && other.record->timestamp == record.timestamp &&
           other.record->partition != record.partition;
  };
  const auto displaced = rivals_.extract(&slot);
  if (is_rival(slot)) return lasting(slot, slot);
  if (displaced && is_rival(displaced.mapped())) return displaced.mapped();
  return std::nullopt;
}

std::vector<change::NetChange> Merge::changes(bool trusting) const {
  std::vector<change::NetChange> changes;
  changes.reserve(slots_.size());
  const auto place = [&](const std::optional<Tuple>& tuple) -> std::optional<change::Place> {
    if (!tuple) return std::nullopt;
    return change::Place{shape_->id, *tuple};
  };
  for (const Slot& slot : slots_) {
    const bool moved = slot.origin && slot.origin->bytes().data() != slot.key.bytes().data();
    if (moved) changes.push_back({place(slot.key), std::nullopt});
    const bool is_new = trusting && slot.began_with_insert && slot.row && !slot.origin;
    changes.push_back(
        {is_new ? std::nullopt : place(slot.origin.value_or(slot.key)), place(slot.row)});
  }
  return changes;
}

std::pair<Merge::Slot*, bool> Merge::slot_of(Tuple tuple) {
  const auto part = [&](std::size_t column) {
    return classes_->spelling_of(column, tuple.at(column).bytes);
  };
  std::string_view key = part(key_columns_.front());
  if (key_columns_.size() > 1) {
    std::string& joined = texts_.emplace_back();
    for (const std::size_t column : key_columns_) {
      const std::string_view text = part(column);
      append_number(joined, static_cast<std::uint32_t>(text.size()));
      joined += text;
    }
    key = joined;
  }
  const auto [found, is_new] = by_key_.try_emplace(key);
  if (is_new) found->second = &slots_.emplace_back(Slot{tuple});
  return {found->second, is_new};
}

}  // namespace cleave::sync
