#pragma once

#include <string>

#include "tools/format/decode/context.h"
#include "tools/format/decode/value_type.h"

namespace cleave::format::decode {

// Whether this is MongoDB's wrapping of a scalar that JSON lacks, such as {"$oid": "..."}.
bool is_extended_scalar(const Json& value);

// False if it stands for NULL.
bool append_extended_scalar(std::string& out, const Json& value, const ValueType& type,
                            Context& context);

// Writes the same JSON for values that MongoDB holds equal, in whichever mode they came. Numbers
// are bare, and dates and bytes are as in the strict mode.
void append_canonical(std::string& out, const Json& value);

}  // namespace cleave::format::decode
