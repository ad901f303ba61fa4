#pragma once

#include <string>

#include "core/base/session.h"

namespace cleave::test {

// A FROM item with a row for each line: its JSON as `e`, and its number as `line`.
Sql events_in(const std::string& lines);

struct Replay {
  // Events that did not fit the row as it then was, and rows that ended unlike the table's.
  std::string faults;
  // Snapshot rows and changed rows, without the repeats.
  int reads = 0;
  int changes = 0;
  int repeats = 0;
};

// Applies the events of a cdc::CounterLoad as a reader would, dropping repeats by their positions,
// and compares the result with the session's counters.
Replay replay_counters(Session& session, const std::string& lines);

}  // namespace cleave::test
