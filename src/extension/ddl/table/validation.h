#pragma once

// Workers get a check as NOT VALID if it could find other rows there: see needs_coordinator().
// Their rows are then read, and checked, here.

#include "extension/pg/guard.h"

namespace cleave::extension {

// Safe in the middle of a statement.
void note_changed_constraint(Oid constraint);

// Call after the hook that carries DDL to workers is installed, so that they have the new columns.
void install_validation_hook();

}  // namespace cleave::extension
