#pragma once

#include <string>
#include <string_view>

namespace cleave::format {

// Appends UTF-8 text as a JSON string.
void append_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);

}  // namespace cleave::format
