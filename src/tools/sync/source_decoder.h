#pragma once

#include "tools/sync/pipeline.h"

namespace cleave::sync {

// For the source's messages, in JSON or Avro. The tables must outlive it.
std::unique_ptr<Decoder> decoder_for(const Context& context, const SourceConfig& source,
                                     const Mappings& tables, pq::Waiter& waiter);

}  // namespace cleave::sync
