#pragma once

// Follows a site's changes to what workers did not get from cleave, but have from initdb or from an
// extension's script: functions, text search objects, and the rows of an extension's tables.

#include "extension/cluster/mirror/object.h"

namespace cleave::extension {

// Safe in the middle of a statement. Returns whether the change is left to this file alone.
bool note_site_change(Object object);
void note_written_table(Oid table);

// Call after the hook that carries DDL to workers is installed, so that it acts first.
void install_site_change_hooks();

}  // namespace cleave::extension
