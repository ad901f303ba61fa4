#pragma once

// Files of settings, as version 2 of Apache Commons Configuration reads them.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace cleave::properties {

inline constexpr std::size_t kLargestPropertiesFile = std::size_t{4} << 20U;

struct Location {
  std::string file;
  int line = 0;

  // The same error, with "file:line: " before its message.
  Error blame(const Error& error) const;

  template <class... Args>
  Error error(fmt::format_string<Args...> message, Args&&... args) const {
    return blame(Error(sqlstate::kInvalidParameter, message, std::forward<Args>(args)...));
  }
};

struct Property {
  std::string key;
  std::string value;
  Location location;
  // False for a word on a line of its own.
  bool has_separator = true;
  // Whether another's value names it, as ${key}.
  bool is_variable = false;
};

// Between two of iconv's encodings. Empty if the text is not in the first.
std::optional<std::string> converted(std::string_view text, const char* from, const char* to);

// As Java reads resource bundles: text that is not UTF-8 is Latin-1.
std::string as_utf8(std::string_view text);

// In the order of the file. Errors never quote a value, which may be a password.
std::vector<Property> parse_properties(std::string_view text, const std::string& file);
// Also follows `include` and expands ${key} and ${env:NAME}.
std::vector<Property> read_properties(const std::filesystem::path& file);

}  // namespace cleave::properties
