#pragma once

// Users' text, made fit for a terminal. Widths are in columns, of which a character takes 0 to 2.

#include <string>
#include <string_view>

namespace cleave::status {

// With U+FFFD for each byte that is no part of a UTF-8 character.
std::string valid_utf8(std::string_view text);
// The same, with control characters spelled out as \x1b or \u202e.
std::string printable(std::string_view text);

// These take printable text.
int width_of(std::string_view text);
std::string_view prefix_within(std::string_view text, int width);

}  // namespace cleave::status
