#pragma once

// Bytes as text.

#include <string>
#include <string_view>

namespace cleave::format {

void append_base64(std::string& out, std::string_view bytes);
// In lower case.
void append_hex(std::string& out, std::string_view bytes);

// These replace `bytes`, and say whether the text was well formed. Base64 may be URL-safe.
bool read_base64(std::string_view text, std::string& bytes);
bool read_hex(std::string_view text, std::string& bytes);

}  // namespace cleave::format
