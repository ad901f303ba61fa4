#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/change/details.h"
#include "tools/feed/sink.h"
#include "tools/feed/table_format.h"

namespace cleave::feed {

// Turns one node's changes into Debezium events, and numbers them within their transaction. The
// numbers depend on the changes alone, so an event that is sent again has the same position.
// A transaction that starts over, after a lost connection, repeats nothing.
class EventWriter {
 public:
  EventWriter(NodeId node, Sink& sink) : node_(node), sink_(sink) {}

  void begin(const change::TransactionDetails& transaction);
  // A snapshot's rows count as one transaction, just before the first that the slot sends.
  void begin_snapshot(Lsn slot_start, change::Time taken_at);
  // Where in the WAL the next change is.
  void at(Lsn change) { change_ = change; }

  void read(const TableFormat& table, RowValues row);
  void insert(const TableFormat& table, RowValues row);
  void update(const TableFormat& table, RowValues old, RowValues row);
  // Where the key is the same, and no more is known of the old row.
  void update_in_place(const TableFormat& table, RowValues row);
  void remove(const TableFormat& table, RowValues old);
  void truncate(const TableFormat& table);

 private:
  struct Position {
    Lsn commit;
    std::uint64_t index = 0;

    auto operator<=>(const Position&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  struct Event {
    Operation operation;
    std::optional<RowValues> before{};
    std::optional<RowValues> after{};
    std::string_view key{};
    std::string_view other_key{};
  };

  void describe_transaction(change::Time time, std::optional<std::uint32_t> xid);
  void write(const TableFormat& table, const Event& event);

  NodeId node_;
  Sink& sink_;
  Position position_;
  Position last_written_;
  Lsn change_;
  std::chrono::sys_time<Milliseconds> time_;
  // The members of `source` that a transaction's events share, around the two places of `change_`.
  std::array<std::string, 3> transaction_;
  // Kept between events for their memory.
  std::string key_;
  std::string old_key_;
  std::string value_;
};

}  // namespace cleave::feed
