#pragma once

// The three versions that must agree: the library's, the extension's in this database and, on a
// worker, the coordinator's.

#include "extension/pg/guard.h"

namespace cleave::extension {

// cleave.version, and the setting by which a coordinator's connection tells its own.
void define_version_settings();

// From pg_extension; empty where there is no extension. versions_differ() caches it.
std::optional<std::string> read_extension_version();
// pg_extension has no invalidations, so a change of the version announces itself with this.
void announce_extension_version();

// Names both versions, and the way out.
Error version_mismatch(const std::string& extension);

// Whether the session was opened with a coordinator's version, which no statement can set.
bool has_coordinator();
// Throws unless this session's coordinator, if it has one, runs the same version.
void require_coordinators_version();

}  // namespace cleave::extension
