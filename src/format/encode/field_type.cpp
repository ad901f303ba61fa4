#include "format/encode/field_type.h"

#include <fmt/core.h>

#include <map>

#include "format/encode/scalars.h"
#include "format/encode/times.h"
#include "format/json.h"

namespace cleave::feed {
namespace {

constexpr std::string_view kUnavailable = "__debezium_unavailable_value";

void append_array(std::string& out, const FieldType& type, std::string_view text) {
  std::string element;
  while (!text.empty()) {
    const char first = text.front();
    if (first == '{' || first == '}' || first == ',') {
      out += first == '{' ? '[' : first == '}' ? ']' : ',';
      text.remove_prefix(1);
    } else if (first == '"') {
      take_quoted(text, element);
      type.append(out, element);
    } else {
      const std::string_view bare = text.substr(0, text.find_first_of(",}"));
      if (bare == "NULL") {
        out += "null";
      } else {
        type.append(out, bare);
      }
      text.remove_prefix(bare.size());
    }
  }
}

}  // namespace

FieldType field_type(std::string_view type_name, std::int32_t modifier) {
  static const std::map<std::string_view, FieldType> kTypes{
      {"bool", {append_boolean, "boolean"}},
      {"int2", {append_integer, "int16"}},
      {"int4", {append_integer, "int32"}},
      {"int8", {append_integer, "int64"}},
      {"oid", {append_integer, "int64"}},
      {"float4", {append_float, "float"}},
      {"float8", {append_float, "double"}},
      {"numeric", {append_numeric, "string"}},
      {"money", {append_money, "string"}},
      {"bytea", {append_bytea, "bytes"}},
      {"json", {append_string, "string", "io.debezium.data.Json"}},
      {"jsonb", {append_string, "string", "io.debezium.data.Json"}},
      {"hstore", {append_hstore, "string", "io.debezium.data.Json"}},
      {"xml", {append_string, "string", "io.debezium.data.Xml"}},
      {"uuid", {append_string, "string", "io.debezium.data.Uuid"}},
      {"ltree", {append_string, "string", "io.debezium.data.Ltree"}},
      {"anyenum", {append_string, "string", "io.debezium.data.Enum"}},
      {"point", {append_point, "struct", "io.debezium.data.geometry.Point"}},
      {"date", {append_date, "int32", "io.debezium.time.Date"}},
      {"time", {append_micro_time, "int64", "io.debezium.time.MicroTime"}},
      {"timestamp", {append_micro_timestamp, "int64", "io.debezium.time.MicroTimestamp"}},
      {"timetz", {append_zoned_time, "string", "io.debezium.time.ZonedTime"}},
      {"timestamptz", {append_zoned_timestamp, "string", "io.debezium.time.ZonedTimestamp"}},
      {"interval", {append_interval, "string", "io.debezium.time.Interval"}},
  };
  if (modifier >= 0 && modifier <= 3) {
    if (type_name == "time") return {append_milli_time, "int32", "io.debezium.time.Time"};
    if (type_name == "timestamp") {
      return {append_milli_timestamp, "int64", "io.debezium.time.Timestamp"};
    }
  }
  // Bytes do not say how many bits there are, so a bit string of no fixed length stays text.
  if (type_name == "bit" && modifier == 1) return {append_boolean, "boolean"};
  if (type_name == "bit" && modifier > 1) {
    return {append_bits, "bytes", "io.debezium.data.Bits", modifier};
  }
  const auto found = kTypes.find(type_name);
  return found != kTypes.end() ? found->second : FieldType{append_string, "string"};
}

void append_value(std::string& out, const FieldType& type, std::string_view text) {
  if (!type.array) {
    type.append(out, text);
  } else if (text.starts_with('[')) {
    // JSON has no place for bounds that do not start at 1.
    append_string(out, text);
  } else {
    append_array(out, type, text);
  }
}

void append_unavailable(std::string& out, const FieldType& type) {
  if (type.array) out += '[';
  if (type.literal == "bytes") {
    append_base64(out, kUnavailable);
  } else if (type.array && type.literal.starts_with("int")) {
    for (const char code : kUnavailable) out += fmt::format("{},", int{code});
    out.pop_back();
  } else {
    append_string(out, kUnavailable);
  }
  if (type.array) out += ']';
}

std::string schema_members(const FieldType& type) {
  std::string members = fmt::format(R"("type":"{}",)", type.literal);
  if (type.literal == "struct") {
    members += R"("fields":[{"type":"double","optional":false,"field":"x"},)"
               R"({"type":"double","optional":false,"field":"y"}],)";
  }
  members += R"("optional":true)";
  if (!type.semantic.empty()) members += fmt::format(R"(,"name":"{}","version":1)", type.semantic);
  if (type.bits > 0) members += fmt::format(R"(,"parameters":{{"length":"{}"}})", type.bits);
  if (!type.array) return members;
  return fmt::format(R"("type":"array","items":{{{}}},"optional":true)", members);
}

}  // namespace cleave::feed
