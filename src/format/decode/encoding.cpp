#include "format/decode/encoding.h"

#include <charconv>

#include "format/decode/decoder.h"

namespace cleave::sync::decode {
namespace {

using Kind = Encoding::Kind;

struct Semantic {
  std::string_view name;
  Kind kind;
  Unit unit = Unit::micro;
};

// By the last part of a name, which Kafka Connect's own types share with Debezium's.
constexpr Semantic kSemantics[] = {
    {"Decimal", Kind::decimal},
    {"VariableScaleDecimal", Kind::variable_decimal},
    {"Bits", Kind::bits},
    {"Json", Kind::json},
    {"EnumSet", Kind::set},
    {"Date", Kind::date},
    {"Time", Kind::time, Unit::milli},
    {"MicroTime", Kind::time, Unit::micro},
    {"NanoTime", Kind::time, Unit::nano},
    {"MicroDuration", Kind::time, Unit::micro},
    {"NanoDuration", Kind::time, Unit::nano},
    {"Timestamp", Kind::timestamp, Unit::milli},
    {"MicroTimestamp", Kind::timestamp, Unit::micro},
    {"NanoTimestamp", Kind::timestamp, Unit::nano},
    {"Point", Kind::spatial},
    {"Geometry", Kind::spatial},
    {"Geography", Kind::spatial},
};

int parameter(const Json& schema, std::string_view name) {
  const std::string_view text = schema["parameters"][name].text;
  int number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{} || end != text.data() + text.size()) {
    throw Error(kUnreadable, "the schema of field {} gives no {}", excerpt(schema["field"]), name);
  }
  return number;
}

}  // namespace

const Encoding& no_schema() {
  static const Encoding kNone;
  return kNone;
}

const Encoding& Encoding::field(std::string_view wanted, std::size_t position) const {
  if (kind != Kind::structure) return no_schema();
  if (position < parts.size() && parts[position].name == wanted) return parts[position];
  for (const Encoding& part : parts) {
    if (part.name == wanted) return part;
  }
  return no_schema();
}

const Encoding& Encoding::element() const {
  return kind == Kind::array ? parts.front() : no_schema();
}

Encoding read_schema(const Json& schema) {
  if (!schema.is_object()) return {};
  Encoding encoding{.kind = Kind::plain, .name = std::string(schema["field"].text)};
  const std::string_view name = schema["name"].text;
  for (const Semantic& semantic : kSemantics) {
    if (semantic.name != name.substr(name.rfind('.') + 1)) continue;
    encoding.kind = semantic.kind;
    encoding.unit = semantic.unit;
    if (semantic.kind == Kind::decimal) encoding.digits = parameter(schema, "scale");
    if (semantic.kind == Kind::bits) encoding.digits = parameter(schema, "length");
    return encoding;
  }
  const std::string_view type = schema["type"].text;
  if (type == "bytes") {
    encoding.kind = Kind::base64;
  } else if (type == "array") {
    encoding.kind = Kind::array;
    encoding.parts.push_back(read_schema(schema["items"]));
  } else if (type == "struct") {
    encoding.kind = Kind::structure;
    for (const Json& field : schema["fields"]) encoding.parts.push_back(read_schema(field));
  }
  return encoding;
}

}  // namespace cleave::sync::decode
