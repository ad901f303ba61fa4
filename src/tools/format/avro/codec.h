#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tools/format/avro/registry.h"
#include "tools/format/avro/type.h"
#include "tools/format/decode/json.h"

namespace cleave::format::avro {

// Confluent's framing: a zero byte and the schema's id come before the value. No JSON starts so.
std::optional<SchemaId> framed_id(std::string_view message);

// Turns one schema's values from Kafka Connect's JSON into framed Avro, and back.
class Codec {
 public:
  explicit Codec(Type type);
  ~Codec();

  // Whether the schema can hold the value, which encode() then writes.
  bool take(const decode::Json& value);
  // Replaces `out`.
  void encode(SchemaId id, std::string& out);

  // Appends the JSON. Throws kUnreadable unless the message is exactly one value.
  void decode(std::string_view message, std::string& out);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cleave::format::avro
