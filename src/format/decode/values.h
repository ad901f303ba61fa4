#pragma once

#include <string>

#include "format/decode/context.h"
#include "format/decode/encoding.h"
#include "format/decode/value_type.h"

namespace cleave::sync::decode {

// A few bytes can stand for a number of thousands of digits.
inline constexpr std::size_t kMaxRowBytes = std::size_t{128} << 20U;

// Appends the text that the type takes. False, with nothing appended, for NULL.
bool append_value(std::string& out, const Json& value, const Encoding& encoding,
                  const ValueType& type, Context& context);

}  // namespace cleave::sync::decode
