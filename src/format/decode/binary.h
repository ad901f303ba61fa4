#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cleave::sync::decode {

// These replace `bytes`, and say whether the text was well formed. Base64 may be URL-safe.
bool read_base64(std::string_view text, std::string& bytes);
bool read_hex(std::string_view text, std::string& bytes);

void append_hex(std::string& out, std::string_view bytes);

// From the lowest byte first. With no width, there are no leading zeros.
void append_bits(std::string& out, std::string_view bytes, std::optional<int> width);

// From big-endian two's complement.
void append_decimal(std::string& out, std::string_view bytes, int scale);

}  // namespace cleave::sync::decode
