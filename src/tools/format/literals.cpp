#include "tools/format/literals.h"

#include <algorithm>

#include "tools/format/unreadable.h"

namespace cleave::format {

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  for (const char character : text) {
    if (character == '"' || character == '\\') out += '\\';
    out += character;
  }
  out += '"';
}

void take_quoted(std::string_view& text, std::string& contents) {
  contents.clear();
  std::size_t at = 1;
  for (; text.at(at) != '"'; ++at) {
    if (text[at] == '\\') ++at;
    contents += text.at(at);
  }
  text.remove_prefix(at + 1);
}

std::string bytes_of_bits(std::string_view bits) {
  std::string bytes((bits.size() + 7) / 8, '\0');
  for (std::size_t bit = 0; bit < bits.size(); ++bit) {
    if (bits[bits.size() - 1 - bit] == '1') bytes[bit / 8] |= static_cast<char>(1U << bit % 8);
  }
  return bytes;
}

void append_bits(std::string& out, std::string_view bytes, std::optional<int> width) {
  const auto is_set = [&](std::size_t bit) {
    return bit / 8 < bytes.size() && (static_cast<unsigned char>(bytes[bit / 8]) >> bit % 8 & 1U);
  };
  std::size_t used = bytes.size() * 8;
  while (used > 0 && !is_set(used - 1)) --used;
  const std::size_t count = width ? *width : std::max<std::size_t>(used, bytes.empty() ? 0 : 1);
  if (used > count) throw Error(kUnreadable, "the value has {} bits instead of {}", used, count);
  for (std::size_t bit = count; bit > 0; --bit) out += is_set(bit - 1) ? '1' : '0';
}

// One statement, which leaves the setting as it was, in a transaction or outside one.
int money_digits(Session& session) {
  return session
      .row(sql(R"(SELECT pg_catalog.set_config(name, reset_val, true),
                         pg_catalog.scale('0'::pg_catalog.money::pg_catalog.numeric),
                         pg_catalog.set_config(name, setting, true)
                  FROM pg_catalog.pg_settings WHERE name = 'lc_monetary')"))
      .get<int>(1);
}

}  // namespace cleave::format
