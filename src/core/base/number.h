#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace cleave {

// Empty unless all of the text is one number that fits the type. `format` is from_chars' own.
template <class Number>
std::optional<Number> number_in(std::string_view text, auto... format) {
  Number number{};
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), number, format...);
  if (failure != std::errc{} || stop != text.end()) return std::nullopt;
  return number;
}

}  // namespace cleave
