#pragma once

#include <map>
#include <memory>
#include <string>

#include "tools/format/avro/codec.h"

namespace cleave::format::avro {

// Turns the {schema, payload} messages of one subject into framed Avro. It registers each schema
// when that is first needed.
class Writer {
 public:
  Writer(Registry& registry, std::string subject);

  // The schema must come first in the message. Replaces `out`.
  void write(std::string_view message, std::string& out);

 private:
  struct Version {
    std::string schema;
    std::unique_ptr<Codec> codec;
    std::optional<SchemaId> id;
    bool refused = false;
  };

  void learn(std::string_view message);
  bool write_as(Version& version, const decode::Json& payload, std::string& out);

  Registry& registry_;
  std::string subject_;
  // All that came before the payload in the last message.
  std::string opening_;
  Version plain_;
  Version wide_;
};

}  // namespace cleave::format::avro
