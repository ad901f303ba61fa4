#pragma once

// This backend's link to each worker, kept from one transaction to the next.

#include "extension/cluster/node/link.h"

namespace cleave::extension {

// How long a worker may take to complete a decided transaction, before a background process does.
inline constexpr Milliseconds kCleanUpTimeout{10'000};
// The same from now, or less if the session has a statement_timeout.
Deadline completion_deadline();

// A link with nothing under way, made anew if the last one is lost. Not for a node that the current
// transaction uses already.
Link& fresh_link(NodeId id);

}  // namespace cleave::extension
