#pragma once

// Standard output, which may be a terminal.

#include <string_view>

namespace cleave::status {

// The terminal's columns. A pipe has no limit.
int screen_width();

// False when nobody reads any more.
bool print_text(std::string_view text);
// The same, but on a terminal the lines that fit take the place of what was there.
bool print_frame(std::string_view text);

}  // namespace cleave::status
