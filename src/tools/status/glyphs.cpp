#include "tools/status/glyphs.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace cleave::status {
namespace {

struct Glyph {
  std::uint32_t code;
  std::string_view bytes;
  // How much of the text it stands for.
  std::size_t length;
};

Glyph first_glyph(std::string_view text) {
  constexpr Glyph kReplacement{0xFFFD, "\uFFFD", 1};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return {lead, text.substr(0, 1), 1};
  const std::string_view bytes = text.substr(0, length);
  if (!simdjson::validate_utf8(bytes)) return kReplacement;
  std::uint32_t code = lead & (0x7FU >> length);
  for (const unsigned char byte : bytes.substr(1)) code = code << 6U | (byte & 0x3FU);
  return {code, bytes, length};
}

int glyph_width(const Glyph& glyph) {
  static const int utf8 = pg_char_to_encoding("UTF8");
  return std::max(0, PQdsplen(glyph.bytes.data(), utf8));
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    out += glyph.bytes;
    text.remove_prefix(glyph.length);
  }
  return out;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto [code, bytes, length] = first_glyph(text);
    if (code < 0x20 || (code >= 0x7F && code < 0xA0)) {
      out += fmt::format("\\x{:02x}", code);
    } else if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)) {
      // These break the line, or turn the rest of it around.
      out += fmt::format("\\u{:04x}", code);
    } else {
      out += bytes;
    }
    text.remove_prefix(length);
  }
  return out;
}

int width_of(std::string_view text) {
  int width = 0;
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    width += glyph_width(glyph);
    text.remove_prefix(glyph.length);
  }
  return width;
}

std::string_view prefix_within(std::string_view text, int width) {
  std::size_t end = 0;
  while (end < text.size()) {
    const Glyph glyph = first_glyph(text.substr(end));
    width -= glyph_width(glyph);
    if (width < 0) break;
    end += glyph.length;
  }
  return text.substr(0, end);
}

}  // namespace cleave::status
