#pragma once

#include <string>
#include <vector>

#include "tools/format/decode/json.h"
#include "tools/format/decode/times.h"

namespace cleave::format::decode {

// How a value is written, as a Kafka Connect schema says.
struct Encoding {
  enum class Kind : std::uint8_t {
    // There is no schema.
    unstated,
    // The JSON is the value.
    plain,
    base64,
    hex,
    decimal,
    variable_decimal,
    bits,
    // A string that holds JSON.
    json,
    // Names with commas between them.
    set,
    date,
    time,
    timestamp,
    spatial,
    array,
    structure,
  };

  Kind kind = Kind::unstated;
  // The scale of a decimal, or the length of bits.
  std::optional<int> digits = std::nullopt;
  Unit unit = Unit::micro;
  // Its name in a structure.
  std::string name = {};
  // The fields of a structure, or the one encoding of an array's elements.
  std::vector<Encoding> parts = {};
  // Whether the field is optional and has no default.
  bool null_by_default = false;
  // Tells a structure from any earlier one that was at the same address.
  std::uint64_t serial = 0;

  // Unstated if there is no such part. `position` is where to look first.
  const Encoding& field(std::string_view wanted, std::size_t position = 0) const;
  const Encoding& element() const;
};

const Encoding& no_schema();
Encoding read_schema(const Json& schema);
// From `source.encodings`, which cleave stream writes in place of a schema.
Encoding read_encodings(const Json& names);

}  // namespace cleave::format::decode
