#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "tools/sync/batch.h"
#include "tools/sync/targets.h"

namespace cleave::sync {

// Within a transaction, several rows may have one deferrable key, and Debezium sends the changes in
// the order in which they were made. A delete is then about the row that it describes, not about
// its key. The target holds the latest of the rows, and the others wait here.
class Overlaps {
 public:
  static bool concerns(const Event& event) { return event.transaction != 0 || event.tombstone; }

  // `waiting` is what the batch before has left. If `trusting`, an insert that meets a row in the
  // target fails the batch, and so need not look for one.
  Overlaps(Session& session, const Target& target, std::vector<std::string> waiting, bool trusting);

  // Turns each delete that leaves a row under its key into that row, which points into this object.
  void settle(std::span<Event> events, std::span<const Record* const> records);
  // For the next batch, since a transaction may go on there.
  std::vector<std::string> waiting() const;

 private:
  struct Holders {
    Partition partition{};
    std::uint32_t transaction = 0;
    // The oldest first.
    std::vector<change::Tuple> rows{};
    // Whether an insert has come on top. It may be a repeat, so what is below never comes back.
    bool covered = false;
    // Whether the last event was a delete that left a row, whose tombstone may yet come.
    bool spared = false;
  };

  std::string key_of(change::Tuple tuple) const;
  void watch(std::span<const Event> events, std::span<const Record* const> records);
  void fetch(const std::vector<change::Tuple>& keys);
  void follow(Event& event, Holders& holders, bool moved);
  bool remove(const Event& event, Holders& holders);
  bool same(change::Tuple one, change::Tuple other);
  std::string_view as_printed(std::size_t column, std::string_view value);

  Session& session_;
  const Target& target_;
  std::vector<std::string> stored_;
  bool trusting_;
  // Only the keys that may have several rows.
  std::unordered_map<std::string, Holders> keys_;
  // Of each partition's last event.
  std::map<Partition, std::uint32_t> open_;
  // What may be compared, and by column how the target prints its values.
  std::vector<change::Tuple> compared_;
  std::map<std::size_t, std::unordered_map<std::string_view, std::string>> printed_;
  std::deque<std::string> fetched_;
};

}  // namespace cleave::sync
