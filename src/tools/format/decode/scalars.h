#pragma once

#include <string>

#include "tools/format/decode/context.h"
#include "tools/format/decode/encoding.h"
#include "tools/format/decode/value_type.h"

namespace cleave::format::decode {

[[noreturn]] void refuse_for_type(const Json& value);

// Leaves the bytes in the context, and returns them.
std::string_view bytes_of(const Json& base64, Context& context);

// Appends a boolean, number or string as the type takes it. False if it stands for NULL.
bool append_scalar(std::string& out, const Json& value, const Encoding& encoding,
                   const ValueType& type, Context& context);

// For a decimal of either kind.
void append_encoded_decimal(std::string& out, const Json& value, const Encoding& encoding,
                            const ValueType& type, Context& context);

}  // namespace cleave::format::decode
