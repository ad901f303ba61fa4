#pragma once

#include <list>
#include <string>

#include "tools/format/decode/encoding.h"
#include "tools/format/decode/json.h"

namespace cleave::format::decode {

struct Payload {
  const Json& json;
  const Encoding& schema;
};

// Reads Kafka Connect's JSON, with or without {schema, payload} around it. The schema is most of a
// message and seldom changes, so one that was seen before is only compared, not parsed.
class EnvelopeReader {
 public:
  // Valid until the next call.
  Payload read(std::string_view text);

 private:
  struct Known {
    // All that comes before the payload.
    std::string opening;
    Encoding schema;
  };

  JsonParser parser_;
  // The latest first.
  std::list<Known> known_;
  Encoding uncached_;
};

}  // namespace cleave::format::decode
