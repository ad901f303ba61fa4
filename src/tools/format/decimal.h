#pragma once

// Exact decimals of any length.

#include <string>
#include <string_view>

namespace cleave::format {

// From big-endian two's complement, with `scale` digits after the point.
void append_decimal(std::string& out, std::string_view bytes, int scale);

// A JSON number times ten to the power of `places`, with no exponent.
void append_shifted(std::string& out, std::string_view number, int places);

}  // namespace cleave::format
