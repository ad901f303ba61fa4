#pragma once

#include <span>

#include "tools/sync/ledger.h"
#include "tools/sync/targets.h"

namespace cleave::sync {

// Where the source's replica identity is another index, Debezium sends a change of the primary key
// as an update of the new key, and the old row would stay. Such an update finds no row, but so does
// one of a topic that is compacted or has had no snapshot. The first that finds none decides.
class HiddenMoves {
 public:
  // Before the events are written.
  HiddenMoves(Session& session, const Claim& claim, const Target& target,
              std::span<const Event> events);

  // Throws if another row could be the old one. It must see the rows of all earlier events.
  void require_none();

 private:
  bool has_likeness() const;

  Session& session_;
  const Claim& claim_;
  const Target& target_;
  // Of the updates that find no row.
  std::vector<change::Tuple> strays_;
};

}  // namespace cleave::sync
