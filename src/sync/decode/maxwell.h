#pragma once

#include "sync/decoder.h"

namespace cleave::sync::decode {

std::unique_ptr<Decoder> maxwell_decoder(const Mappings& tables);

}  // namespace cleave::sync::decode
