#include "tools/format/avro/names.h"

#include <fmt/core.h>

#include <cctype>
#include <codecvt>
#include <locale>

namespace cleave::format::avro {
namespace {

// Debezium goes by Java's characters.
std::u16string units_of(std::string_view name) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return std::wstring_convert<std::codecvt_utf8_utf16<char16_t>, char16_t>("_", u"_").from_bytes(
      name.data(), name.data() + name.size());
#pragma GCC diagnostic pop
}

bool is_letter(char16_t unit) { return unit < 0x80 && std::isalpha(unit) != 0; }
bool is_digit(char16_t unit) { return unit >= '0' && unit <= '9'; }

}  // namespace

std::string valid_name(std::string_view name) {
  std::string valid = name.empty() || is_digit(name.front()) ? "_" : "";
  for (const char16_t unit : units_of(name))
    valid += is_letter(unit) || is_digit(unit) ? static_cast<char>(unit) : '_';
  return valid;
}

std::string valid_full_name(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return valid_name(name);
  return valid_full_name(name.substr(0, dot)) + '.' + valid_name(name.substr(dot + 1));
}

std::string escaped_name(std::string_view name) {
  std::string valid = name.empty() || is_digit(name.front()) ? "_" : "";
  for (const char16_t unit : units_of(name)) {
    valid += is_letter(unit) || is_digit(unit) ? std::string(1, static_cast<char>(unit))
                                               : fmt::format("_u{:04x}", unsigned{unit});
  }
  return valid;
}

}  // namespace cleave::format::avro
