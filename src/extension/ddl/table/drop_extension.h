#pragma once

// The extension may go only when nothing would be lost or left behind with it.

#include "extension/pg/guard.h"

namespace cleave::extension {

// For DROP EXTENSION cleave: refuses before it waits for anything, and otherwise takes the locks
// in a way that stalls no other session.
void prepare_to_drop_extension();

// Call before any object is dropped. Refuses if the statement takes the extension with it, as
// DROP OWNED or a cascade can, and the extension is in use.
void guard_extension_in_cascade();

}  // namespace cleave::extension
