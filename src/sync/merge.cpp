#include "sync/merge.h"

namespace cleave::sync {

using change::Tuple;
using change::Value;

Merge::Merge(const Shape& shape) : shape_(&shape) {
  for (std::size_t column = 0; column < shape.columns.size(); ++column) {
    if (shape.columns[column].in_key) key_columns_.push_back(column);
  }
}

void Merge::add(const Event& event) {
  if (event.truncates) {
    by_key_.clear();
    slots_.clear();
    empties_ = true;
  }
  if (!event.old_key && !event.row) return;
  const auto [old, untouched] = slot_of(event.old_key ? *event.old_key : *event.row);
  const Slot earlier = std::exchange(*old, Slot{old->key});
  if (!event.row) return;
  Slot& slot = event.old_key ? *slot_of(*event.row).first : *old;
  slot = {slot.key, event.row};
  if (!event.row->has_unchanged()) return;
  if (untouched) {
    slot.origin = earlier.key;
  } else if (earlier.row) {
    slot.row = completed(*event.row, *earlier.row, slot);
    if (slot.row->has_unchanged()) slot.origin = earlier.origin;
  } else {
    throw Error(sqlstate::kWrongState, "an update keeps a large value of a deleted row");
  }
}

std::vector<change::NetChange> Merge::changes() const {
  std::vector<change::NetChange> changes;
  changes.reserve(slots_.size());
  const auto place = [&](const std::optional<Tuple>& tuple) -> std::optional<change::Place> {
    if (!tuple) return std::nullopt;
    return change::Place{shape_->id, *tuple};
  };
  for (const Slot& slot : slots_) {
    const bool moved = slot.origin && slot.origin->bytes().data() != slot.key.bytes().data();
    if (moved) changes.push_back({place(slot.key), std::nullopt});
    changes.push_back({place(slot.origin.value_or(slot.key)), place(slot.row)});
  }
  return changes;
}

std::pair<Merge::Slot*, bool> Merge::slot_of(Tuple tuple) {
  tuple.decode(values_);
  std::string_view key = values_.at(key_columns_.front()).bytes;
  if (key_columns_.size() > 1) {
    std::string& joined = joined_keys_.emplace_back();
    for (const std::size_t column : key_columns_) {
      append_number(joined, static_cast<std::uint32_t>(values_.at(column).bytes.size()));
      joined += values_[column].bytes;
    }
    key = joined;
  }
  const auto [found, is_new] = by_key_.try_emplace(key);
  if (is_new) found->second = &slots_.emplace_back(Slot{tuple});
  return {found->second, is_new};
}

Tuple Merge::completed(Tuple row, Tuple earlier, const Slot& slot) {
  std::vector<Value> earlier_values;
  earlier.decode(earlier_values);
  row.decode(values_);
  for (std::size_t column = 0; column < values_.size(); ++column) {
    if (values_[column].kind == Value::Kind::unchanged) values_[column] = earlier_values.at(column);
  }
  // A row that is updated again and again would otherwise hold its large value once for each time.
  std::string& kept = completed_[&slot];
  kept = Tuple::encode(values_);
  return Tuple{kept};
}

}  // namespace cleave::sync
