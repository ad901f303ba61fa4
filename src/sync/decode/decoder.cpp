#include "sync/decode/decoder.h"

#include "sync/decode/debezium.h"
#include "sync/decode/maxwell.h"

namespace cleave::sync {

std::unique_ptr<Decoder> make_decoder(Format format, Mappings tables,
                                      const DecoderOptions& options) {
  if (format == Format::maxwell) return decode::maxwell_decoder(tables);
  if (tables.size() != 1) throw Error(sqlstate::kInternal, "a Debezium topic has one table");
  return decode::debezium_decoder(*std::move(tables).begin()->second, options);
}

}  // namespace cleave::sync
