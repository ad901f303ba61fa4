#pragma once

#include <deque>
#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "tools/feed/event_writer.h"

namespace cleave::stream {

// One transaction's changes to a table whose key is deferrable. Two rows may share a key until the
// commit, which events by key cannot say, so only what becomes of each key is written.
class NetChanges {
 public:
  // The table has a key, and must outlive this.
  explicit NetChanges(const feed::TableFormat& table);

  // Whole rows, of a change at that position.
  void remove(feed::RowValues row, Lsn position);
  void add(feed::RowValues row, Lsn position);

  // Writes at most one key's events. False when all are written.
  bool write_next(feed::EventWriter& writer);

 private:
  struct Key {
    // The row that had the key before the transaction, if it has gone.
    std::optional<std::string_view> left;
    std::pmr::vector<std::string_view> arrived;
    Lsn position;
  };

  Key& key_of(feed::RowValues row, Lsn position);
  std::string_view keep(std::string_view bytes);

  const feed::TableFormat& table_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<Key> keys_{&memory_};
  std::pmr::unordered_map<std::string_view, Key*> by_text_{&memory_};
  std::size_t written_ = 0;
  // Kept between rows for their memory.
  std::string text_;
  std::vector<change::Value> old_;
  std::vector<change::Value> row_;
};

}  // namespace cleave::stream
