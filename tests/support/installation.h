#pragma once

// Which PostgreSQL a data directory belongs to, and who may run its programs.

#include <filesystem>

#include "support/process.h"

namespace cleave::test {

// The sandbox that pg_upgrade leads to: CLEAVE_NEW_SANDBOX, or else the run's own.
std::filesystem::path new_sandbox();

int major_version_of(const std::filesystem::path& data);
// The one of the two whose programs can run the data directory.
std::filesystem::path sandbox_for(const std::filesystem::path& data);

// PostgreSQL refuses to run as root, so root hands the command to the owner of the folder.
Command as_owner_of(const std::filesystem::path& folder, Command command);

}  // namespace cleave::test
