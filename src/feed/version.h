#pragma once

#include <string_view>

namespace cleave::feed {

// The program's version, which is the extension's.
std::string_view version();

}  // namespace cleave::feed
