#pragma once

#include <string_view>

#include "core/base/error.h"

namespace cleave {

// Of this build: the program, the library and the decoders all have the extension's.
std::string_view version();

// Whether a version is that of a later release than this build's.
bool is_newer_version(std::string_view other);

namespace sqlstate {
// cleave's own: an upgrade is half done, and the same work will succeed once it is complete.
inline constexpr SqlState kOtherVersion{"55CL4"};
}  // namespace sqlstate

}  // namespace cleave
