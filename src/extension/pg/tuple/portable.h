#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cleave::extension {

struct PortableSetting {
  const char* name;
  const char* value;
};

// Under these, the text that one server writes for a value is read as that value by another.
inline constexpr auto kPortableSettings = std::to_array<PortableSetting>({
    {"DateStyle", "ISO, MDY"},
    {"IntervalStyle", "postgres"},
    {"extra_float_digits", "3"},
    {"lc_monetary", "C"},
    {"array_nulls", "on"},
    {"xmloption", "content"},
    {"standard_conforming_strings", "on"},
});

consteval std::string_view portable_value(std::string_view name) {
  return std::ranges::find(kPortableSettings, name, &PortableSetting::name)->value;
}

}  // namespace cleave::extension
