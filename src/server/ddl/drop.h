#pragma once

#include "server/bridge/guard.h"

namespace cleave::server {

// Removes the relation from cleave's catalog or, if it is part of that catalog and the catalog is
// in use, refuses.
void before_relation_is_dropped(Oid relation);

}  // namespace cleave::server
