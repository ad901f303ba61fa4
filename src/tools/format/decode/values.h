#pragma once

#include <algorithm>
#include <string>

#include "tools/format/decode/context.h"
#include "tools/format/decode/encoding.h"
#include "tools/format/decode/value_type.h"

namespace cleave::format::decode {

// A few bytes can stand for a number of thousands of digits.
inline constexpr std::size_t kMaxRowBytes = std::size_t{128} << 20U;

// Whether the type takes the text as it is. Most values are text or small integers.
inline bool is_verbatim(const Json& value, const Encoding& encoding, const ValueType& type) {
  using Kind = Encoding::Kind;
  if (encoding.kind != Kind::unstated && encoding.kind != Kind::plain) return false;
  if (value.is_string()) return type.is(Family::text, Family::uuid, Family::other);
  if (!value.is_number()) return false;
  if (!type.is(Family::integer))
    return type.is(Family::floating, Family::numeric) && !type.currency_digits;
  // Three tenths of the bits are as many digits as always fit.
  return std::ssize(value.text) <= (type.precision.value_or(64) - 1) * 3 / 10 &&
         value.text != "-0" &&
         std::ranges::all_of(value.text, [](char each) { return each != '.' && each <= '9'; });
}

// Appends the text that the type takes. False, with nothing appended, for NULL.
bool append_value(std::string& out, const Json& value, const Encoding& encoding,
                  const ValueType& type, Context& context);

}  // namespace cleave::format::decode
