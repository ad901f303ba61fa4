#pragma once

#include "core/base/error.h"

namespace cleave::format {

// The state of the Error for a message or value that cannot be read.
inline constexpr SqlState kUnreadable{"22CL2"};

}  // namespace cleave::format
