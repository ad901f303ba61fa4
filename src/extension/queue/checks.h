#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "utils/relcache.h"
}

namespace cleave::extension {

// Whether a check of the relation, or of a domain that it stores, may depend on the time, the role
// or a setting. At delivery it could then refuse a row that it had let through. This is cached.
bool has_changeable_checks(Relation relation);

}  // namespace cleave::extension
