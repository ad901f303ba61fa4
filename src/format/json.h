#pragma once

#include <string>
#include <string_view>

namespace cleave::feed {

// Appends UTF-8 text as a JSON string.
void append_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);

// Appends bytes as a JSON string in base64.
void append_base64(std::string& out, std::string_view bytes);

}  // namespace cleave::feed
