#pragma once

#include "tools/format/decode/decoder.h"

namespace cleave::format::decode {

std::unique_ptr<Decoder> maxwell_decoder(const Mappings& tables);

}  // namespace cleave::format::decode
