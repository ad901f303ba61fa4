#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// Removes the relation from cleave's catalog.
void before_relation_is_dropped(Oid relation);

}  // namespace cleave::extension
