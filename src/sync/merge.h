#pragma once

#include <deque>
#include <memory_resource>
#include <unordered_map>

#include "change/net_change.h"
#include "format/decode/decoder.h"

namespace cleave::sync {

// Merges one table's events into a net change per key. Unlike a replication stream, they do not
// tell which rows exist, so every key that they touch is deleted before its row is inserted.
class Merge {
 public:
  explicit Merge(const Shape& shape);

  // What the event points to must outlive this object.
  void add(const Event& event);

  // Whether the table is emptied before the changes.
  bool empties() const { return empties_; }
  std::vector<change::NetChange> changes() const;

 private:
  struct Slot {
    // Any tuple with this key.
    change::Tuple key;
    std::optional<change::Tuple> row{};
    // The key of the stored row that has the values which `row` leaves unchanged.
    std::optional<change::Tuple> origin{};
  };

  // Also whether it is new.
  std::pair<Slot*, bool> slot_of(change::Tuple tuple);
  change::Tuple completed(change::Tuple row, change::Tuple earlier, const Slot& slot);

  const Shape* shape_;
  std::vector<std::size_t> key_columns_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, Slot*> by_key_{&memory_};
  std::deque<Slot> slots_;
  std::deque<std::string> joined_keys_;
  std::unordered_map<const Slot*, std::string> completed_;
  std::vector<change::Value> values_;
  bool empties_ = false;
};

}  // namespace cleave::sync
