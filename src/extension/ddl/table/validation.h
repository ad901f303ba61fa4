#pragma once

// Workers get a check as NOT VALID if it could find other rows there: see needs_coordinator().
// Their rows are then read, and checked, here.

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// Safe in the middle of a statement.
void note_changed_constraint(Oid constraint);

void validate_on_coordinator(Statement& statement);

}  // namespace cleave::extension
