#pragma once

#include <deque>
#include <memory_resource>
#include <unordered_map>

#include "core/change/net_change.h"
#include "tools/sync/key_classes.h"

namespace cleave::sync {

// Merges one table's events into a net change per key. Unlike a replication stream, they do not
// tell which rows exist, so every key that they touch is deleted before its row is inserted.
class Merge {
 public:
  // Each of the events is then to be added.
  Merge(const Shape& shape, const KeyClasses& classes, std::span<const Event> events);

  // What the event points to must outlive this object.
  void add(const Event& event, const Record& record);

  // Whether the table is emptied before the changes.
  bool empties() const { return empties_; }
  // If `trusting`, a row that began with an insert is not deleted first. Should the table have it
  // after all, its unique index says so.
  std::vector<change::NetChange> changes(bool trusting) const;

 private:
  struct Slot {
    // Any tuple with this key.
    change::Tuple key;
    std::optional<change::Tuple> row{};
    // The key of the stored row that has the values which `row` leaves unchanged.
    std::optional<change::Tuple> origin{};
    bool began_with_insert = false;
    // Of the last event.
    const Record* record = nullptr;
  };

  // Also whether it is new.
  std::pair<Slot*, bool> slot_of(change::Tuple tuple);
  Slot lasting(Slot copy, const Slot& slot);
  std::optional<Slot> outliving(const Slot& slot, const Record& record);

  const Shape* shape_;
  const KeyClasses* classes_;
  std::vector<std::size_t> key_columns_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, Slot*> by_key_{&memory_};
  std::deque<Slot> slots_;
  std::deque<std::string> texts_;
  std::unordered_map<const Slot*, std::string> completed_;
  // Rows that a tied event of another partition has displaced.
  std::unordered_map<const Slot*, Slot> rivals_;
  // By position, the deleted rows that an insert inherits from. One without values is the table's.
  std::map<Lsn, std::optional<Slot>> bequests_;
  bool empties_ = false;
};

}  // namespace cleave::sync
