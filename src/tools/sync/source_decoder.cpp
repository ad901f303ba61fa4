#include "tools/sync/source_decoder.h"

#include "tools/format/avro/decoder.h"

namespace cleave::sync {

std::unique_ptr<Decoder> decoder_for(const Context& context, const SourceConfig& source,
                                     const Mappings& tables, pq::Waiter& waiter) {
  std::unique_ptr<Decoder> json = format::make_decoder(source.format, tables, source.decoding);
  if (source.format != Format::debezium) return json;
  const auto show = [&](std::optional<std::string> cause) {
    context.board.set_outage(source.name, std::move(cause));
  };
  return format::avro::with_avro(std::move(json), *tables.begin()->second, source.registry,
                                 {context.patience, &waiter, show});
}

}  // namespace cleave::sync
