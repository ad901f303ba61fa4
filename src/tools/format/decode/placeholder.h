#pragma once

#include <string>

#include "tools/format/decode/context.h"
#include "tools/format/decode/encoding.h"
#include "tools/format/decode/value_type.h"

namespace cleave::format::decode {

// What Debezium sends for a large value that an update left alone, in the form of each type.
class Placeholder {
 public:
  explicit Placeholder(std::string_view setting);

  bool matches(const Json& value, const Encoding& encoding, const ValueType& type,
               Context& context) const;

 private:
  bool matches_string(std::string_view text, const Encoding& encoding, const ValueType& type) const;
  bool matches_uuid(std::string_view text) const;
  bool matches_codes(const Json& array, const Encoding& encoding, const ValueType& type,
                     Context& context) const;

  std::string bytes_;
  bool is_default_;
  std::string base64_;
  std::string url_safe_;
  std::string hex_;
  std::string hstore_;
};

}  // namespace cleave::format::decode
