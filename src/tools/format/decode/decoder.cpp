#include "tools/format/decode/decoder.h"

#include "tools/format/decode/debezium.h"
#include "tools/format/decode/maxwell.h"

namespace cleave::format {

std::unique_ptr<Decoder> make_decoder(Format format, Mappings tables,
                                      const DecoderOptions& options) {
  if (format == Format::maxwell) return decode::maxwell_decoder(tables);
  if (tables.size() != 1) throw Error(sqlstate::kInternal, "a Debezium topic has one table");
  return decode::debezium_decoder(*std::move(tables).begin()->second, options);
}

}  // namespace cleave::format
