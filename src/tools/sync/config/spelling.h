#pragma once

// Names that are nearly the same.

#include <string>
#include <string_view>

namespace cleave::sync {

// Of UTF-8 text, in any script.
std::string lower_case(std::string_view text);
// Whether so many bytes added, left out or replaced make one of the other.
bool within_edits(std::string_view one, std::string_view other, int edits);

}  // namespace cleave::sync
