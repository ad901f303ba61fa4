#pragma once

#include <span>

#include "tools/sync/ledger.h"

namespace cleave::sync {

// A key that is not JSON stores MongoDB's 1 and "1" alike. Throws once a topic has had ids that are
// written in one way both as strings and as something else, and otherwise notes what it has had.
void require_distinct_ids(Session& session, const Claim& claim, const Shape& shape,
                          std::span<const Event> events);

}  // namespace cleave::sync
