#pragma once

#include "extension/pg/guard.h"

namespace cleave::server {

// Removes the relation from cleave's catalog.
void before_relation_is_dropped(Oid relation);

}  // namespace cleave::server
