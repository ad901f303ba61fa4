#pragma once

#include "core/base/error.h"

namespace cleave::sqlstate {

inline constexpr SqlState kDiskFull{"53100"};
// cleave's own: the server has given the job's slot up, and with it the changes since the copy.
inline constexpr SqlState kSlotLost{"55CL2"};
// cleave's own: cleave.copy_fault_probability has struck.
inline constexpr SqlState kInjectedFault{"55CL3"};

}  // namespace cleave::sqlstate
