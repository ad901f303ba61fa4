#pragma once

#include "tools/sync/config/config.h"

namespace cleave::sync {

// Reads SOURCE.properties, beside the main file or else in etc/. The topics are left empty.
std::vector<Mapping> read_mappings(const std::string& source, const Location& named_at);

}  // namespace cleave::sync
