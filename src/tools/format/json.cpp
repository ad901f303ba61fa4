#include "tools/format/json.h"

#include <fmt/core.h>

#include <cstdint>
#include <cstring>

namespace cleave::format {
namespace {

// How many bytes at the front need no escape. Most text has none that do, so eight are tested at
// once.
std::size_t plain_length(std::string_view text) {
  constexpr std::uint64_t kEach = 0x0101'0101'0101'0101;
  const auto any_below = [](std::uint64_t word, std::uint64_t bound) {
    return (word - bound * kEach) & ~word & 0x80 * kEach;
  };
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    if ((any_below(word, ' ') | any_below(word ^ '"' * kEach, 1) |
         any_below(word ^ '\\' * kEach, 1)) != 0) {
      break;
    }
  }
  while (at < text.size() && static_cast<unsigned char>(text[at]) >= ' ' && text[at] != '"' &&
         text[at] != '\\') {
    ++at;
  }
  return at;
}

}  // namespace

void append_string(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  out += '"';
  for (;;) {
    const std::size_t plain = plain_length(text);
    out.append(text.data(), plain);
    if (plain == text.size()) break;
    if (const std::size_t known = kEscaped.find(text[plain]); known != std::string_view::npos) {
      (out += '\\') += kLetters[known];
    } else {
      out += fmt::format("\\u{:04x}", int{text[plain]});
    }
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

std::string json_string(std::string_view text) {
  std::string out;
  append_string(out, text);
  return out;
}

}  // namespace cleave::format
