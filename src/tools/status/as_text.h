#pragma once

#include <string>

#include "tools/status/status.h"

namespace cleave::status {

// Lines of at most `width` columns, with no control characters.
std::string as_text(const Status& status, int width);

}  // namespace cleave::status
