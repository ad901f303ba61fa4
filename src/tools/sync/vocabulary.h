#pragma once

// The words of the decoders that all of sync speaks.

#include "tools/format/decode/decoder.h"

namespace cleave::sync {

using format::Decoded;
using format::Decoder;
using format::Event;
using format::Half;
using format::kUnreadable;
using format::Mappings;
using format::Shape;
using format::Stamp;
using format::TargetColumn;

}  // namespace cleave::sync
