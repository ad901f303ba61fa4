#pragma once

#include "tools/format/decode/context.h"
#include "tools/format/decode/encoding.h"
#include "tools/format/decode/value_type.h"

namespace cleave::format::decode {

// How a value is written, going by its column, where `stated` is unstated or plain. Throws if two
// readings are likely.
Encoding infer(const Json& value, Encoding::Kind stated, const ValueType& type, Context& context);

}  // namespace cleave::format::decode
