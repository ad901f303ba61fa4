#pragma once

// This backend's link to each worker, kept from one transaction to the next.

#include "extension/cluster/node/link.h"

namespace cleave::extension {

// How long a worker may take to end a transaction or a savepoint before its link is closed.
inline constexpr std::chrono::seconds kCleanUpTimeout{10};

// A link with nothing under way, made anew if the last one is lost. Not for a node that the current
// transaction uses already.
Link& fresh_link(NodeId id);

}  // namespace cleave::extension
