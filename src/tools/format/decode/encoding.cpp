#include "tools/format/decode/encoding.h"

#include <atomic>
#include <charconv>

#include "core/base/number.h"
#include "tools/format/decode/decoder.h"

namespace cleave::format::decode {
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
  if (const auto number = number_in<int>(schema["parameters"][name].text)) return *number;
  throw Error(kUnreadable, "the schema of field {} gives no {}", excerpt(schema["field"]), name);
}

Encoding by_name(std::string_view name) {
  for (const Semantic& semantic : kSemantics) {
    if (semantic.name == name) return {.kind = semantic.kind, .unit = semantic.unit};
  }
  return {name == "bytes" ? Kind::base64 : Kind::plain};
}

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last;
  return ++last;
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
  // What stands for a column in `source.encodings` also stands for its elements.
  if (kind == Kind::array) return parts.front();
  return kind == Kind::structure || kind == Kind::plain ? no_schema() : *this;
}

Encoding read_schema(const Json& schema) {
  if (!schema.is_object()) return {};
  const std::string_view name = schema["name"].text;
  Encoding encoding = by_name(name.substr(name.rfind('.') + 1));
  encoding.name = schema["field"].text;
  encoding.null_by_default = schema["optional"].text == "true" && schema["default"].is_null();
  if (encoding.kind == Kind::decimal) encoding.digits = parameter(schema, "scale");
  if (encoding.kind == Kind::bits) encoding.digits = parameter(schema, "length");
  if (encoding.kind != Kind::plain) return encoding;
  const std::string_view type = schema["type"].text;
  if (type == "bytes") {
    encoding.kind = Kind::base64;
  } else if (type == "array") {
    encoding.kind = Kind::array;
    encoding.parts.push_back(read_schema(schema["items"]));
  } else if (type == "struct") {
    encoding.kind = Kind::structure;
    encoding.serial = next_serial();
    for (const Json& field : schema["fields"]) encoding.parts.push_back(read_schema(field));
  }
  return encoding;
}

Encoding read_encodings(const Json& names) {
  Encoding row{.kind = Kind::structure, .serial = next_serial()};
  for (const Json& each : names) {
    const std::size_t colon = each.text.find(':');
    Encoding& part = row.parts.emplace_back(by_name(each.text.substr(0, colon)));
    part.name = each.name;
    int length = 0;
    const std::string_view digits = each.text.substr(colon + 1);
    if (std::from_chars(digits.begin(), digits.end(), length).ec == std::errc{})
      part.digits = length;
  }
  return row;
}

}  // namespace cleave::format::decode
