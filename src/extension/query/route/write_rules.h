#pragma once

#include "extension/query/route/tables.h"

namespace cleave::extension {

// Whether a worker, which has a table's checks and indexes but not its triggers, does all that the
// coordinator's executor would for the rows of this INSERT, UPDATE or DELETE.
bool worker_can_write(const Query* query, Relation table, const Tables& tables);

}  // namespace cleave::extension
