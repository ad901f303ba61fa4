#pragma once

#include "tools/format/decode/decoder.h"

namespace cleave::format::decode {

std::unique_ptr<Decoder> debezium_decoder(const Shape& shape, const DecoderOptions& options);

}  // namespace cleave::format::decode
