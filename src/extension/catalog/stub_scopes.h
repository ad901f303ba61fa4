#pragma once

// On the coordinator, a shard that lives on a worker is a stub: an ordinary partition, with all
// its indexes, constraints and triggers, whose access method reads and writes the worker's heap.

#include "extension/pg/guard.h"

namespace cleave::extension {

// In this scope the server's own scans of stubs find no rows, so a rewrite or the validation of a
// check costs nothing here. Queries, such as the one that validates a foreign key, still see them.
class StubsLookEmpty {
 public:
  StubsLookEmpty();
  StubsLookEmpty(const StubsLookEmpty&) = delete;
  StubsLookEmpty& operator=(const StubsLookEmpty&) = delete;
  ~StubsLookEmpty();

  static bool now();
};

// Queries that are planned in this scope leave out the shards on workers.
class StubsAreLeftOut {
 public:
  StubsAreLeftOut();
  StubsAreLeftOut(const StubsAreLeftOut&) = delete;
  StubsAreLeftOut& operator=(const StubsAreLeftOut&) = delete;
  ~StubsAreLeftOut();

  static bool now();
};

}  // namespace cleave::extension
