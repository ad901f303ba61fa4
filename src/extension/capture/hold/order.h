#pragma once

// Puts holds on slots, so that clients which read every node get each row's changes in order.
// The holds are made as the current transaction commits. No writer waits for them.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

struct Passage {
  NodeId from;
  NodeId to;

  auto operator<=>(const Passage&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Those that have the table, or a table of which it is a partition.
std::set<Oid> publications_of(Oid table);

// The slots of the node that gets the table's rows wait for those of the node that had them.
void order_streams_along(Passage passage, Oid table, JobId job);

// Only the coordinator sends a TRUNCATE. Its slots wait for the workers' earlier changes, and the
// workers' later ones wait for it.
void order_streams_around_truncate(Oid table, NodeId worker);

// A step before the commit.
void place_pending_holds();

}  // namespace cleave::extension
