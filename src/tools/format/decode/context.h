#pragma once

#include <string>

#include "tools/format/decode/decoder.h"
#include "tools/format/decode/json.h"

namespace cleave::format::decode {

// Who wrote a message. All but the first two use Debezium's encodings.
enum class Origin : std::uint8_t { maxwell, mongodb, debezium, debezium_mysql, cleave };

// What reading a value takes besides the value, and memory that is reused from one to the next.
struct Context {
  Origin origin;
  DecimalForm decimals = DecimalForm::unstated;
  BinaryForm binaries = BinaryForm::unstated;
  // Whether a NUL character has been left out of a value.
  bool dropped_nul = false;
  std::string bytes = {};
  std::string text = {};
  JsonParser embedded = {};

  bool from_debezium() const { return origin != Origin::maxwell && origin != Origin::mongodb; }
};

}  // namespace cleave::format::decode
