#pragma once

#include "tools/format/avro/registry.h"
#include "tools/format/decode/decoder.h"

namespace cleave::format::avro {

// Lets a decoder of Debezium's JSON read keys and values in Avro too, each told by its framing.
// The table, which must outlive the result, has the names that Avro's were made from.
// The registry's Errors of classes 08 and 28 are no fault of the message.
std::unique_ptr<Decoder> with_avro(std::unique_ptr<Decoder> json, const Shape& table,
                                   const RegistryOptions& registry, Registry::Patience patience);

}  // namespace cleave::format::avro
