#pragma once

// While the extension's version is not the library's, cleave's functions and tables are refused.
// All else goes on, and so does pg_dump, which reads each shard and reference table by its own
// name.

#include "extension/pg/guard.h"

namespace cleave::extension {

// Call after the other hooks are installed, so that these come first.
void install_version_guard();

// Throws if the versions differ and the relation is cleave's.
void refuse_change_across_versions(Oid relation);

}  // namespace cleave::extension
