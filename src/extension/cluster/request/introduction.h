#pragma once

#include "extension/cluster/node/link.h"

namespace cleave::extension {

// Sees to it that the link's worker has the role, with the rights that it has here and no more.
// That takes a round trip the first time in a session, and again once any role has changed.
void introduce(Oid role, Link& link);

// A step of every rollback.
void doubt_introductions();

}  // namespace cleave::extension
