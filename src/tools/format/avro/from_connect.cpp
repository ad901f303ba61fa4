#include "tools/format/avro/from_connect.h"

#include <map>
#include <set>

#include "core/base/error.h"
#include "tools/format/avro/names.h"
#include "tools/format/avro/type.h"
#include "tools/format/json.h"

namespace cleave::format::avro {
namespace {

using decode::Json;

constexpr std::string_view kDefaultRecord = "io.confluent.connect.avro.ConnectDefault";
constexpr std::string_view kDefaultPrecision = "64";

std::string text_of(const Json& value) {
  std::string text;
  append_json(text, value);
  return text;
}

// Bytes and structures spell a default otherwise in Avro, and do without.
bool has_default(const Json& schema) {
  const Json& value = schema["default"];
  return schema["type"].text != "bytes" &&
         (value.is_string() || value.is_number() || value.is_boolean());
}

std::string logical_type(const Json& schema) {
  constexpr std::string_view kConnect = "org.apache.kafka.connect.data.";
  std::string_view name = schema["name"].text;
  if (!name.starts_with(kConnect)) return "";
  name.remove_prefix(kConnect.size());
  if (name == "Date") return R"(,"logicalType":"date")";
  if (name == "Time") return R"(,"logicalType":"time-millis")";
  if (name == "Timestamp") return R"(,"logicalType":"timestamp-millis")";
  if (name != "Decimal") return "";
  const Json& precision = schema["parameters"]["connect.decimal.precision"];
  return fmt::format(R"(,"scale":{},"precision":{},"logicalType":"decimal")",
                     schema["parameters"]["scale"].text,
                     precision.is_null() ? kDefaultPrecision : precision.text);
}

std::string properties_of(const Json& schema) {
  std::string out;
  for (const std::string_view name : {"doc", "version", "parameters"}) {
    if (!schema[name].is_null())
      out += fmt::format(R"(,"connect.{}":{})", name, text_of(schema[name]));
  }
  if (has_default(schema)) out += R"(,"connect.default":)" + text_of(schema["default"]);
  if (!schema["name"].is_null())
    out += R"(,"connect.name":)" + json_string(valid_full_name(schema["name"].text));
  const std::string_view type = schema["type"].text;
  if (type == "int8" || type == "int16") out += fmt::format(R"(,"connect.type":"{}")", type);
  return out + logical_type(schema);
}

class Translation {
 public:
  explicit Translation(bool wide) : wide_(wide) {}

  std::string type_of(const Json& schema, bool widened = false) {
    std::string plain = required(schema);
    if (widened) {
      return fmt::format(R"(["null",{},{{"type":"string","connect.name":"{}"}}])", plain, kMisfit);
    }
    if (schema["optional"].text != "true") return plain;
    // A default is of a union's first branch.
    return has_default(schema) ? fmt::format(R"([{},"null"])", plain)
                               : fmt::format(R"(["null",{}])", plain);
  }

 private:
  std::string required(const Json& schema) {
    static const std::map<std::string_view, std::string_view> kPrimitives{
        {"boolean", "boolean"}, {"int8", "int"},      {"int16", "int"},
        {"int32", "int"},       {"int64", "long"},    {"float", "float"},
        {"double", "double"},   {"string", "string"}, {"bytes", "bytes"}};
    const std::string_view type = schema["type"].text;
    if (type == "struct") return record(schema);
    const std::string properties = properties_of(schema);
    if (type == "array")
      return fmt::format(R"({{"type":"array","items":{}{}}})", type_of(schema["items"]),
                         properties);
    if (type == "map")
      return fmt::format(R"({{"type":"map","values":{}{}}})", type_of(schema["values"]),
                         properties);
    const auto primitive = kPrimitives.find(type);
    if (primitive == kPrimitives.end())
      throw Error(sqlstate::kInternal, "Avro has no type for \"{}\"", type);
    return properties.empty() ? json_string(primitive->second)
                              : fmt::format(R"({{"type":"{}"{}}})", primitive->second, properties);
  }

  std::string record(const Json& schema) {
    const std::string name =
        valid_full_name(schema["name"].is_null() ? kDefaultRecord : schema["name"].text);
    if (!defined_.insert(name).second) return json_string(name);
    const bool of_columns = name.ends_with(".Value") || name.ends_with(".Key");
    // A name that is valid keeps its spelling, whatever the others turn into.
    std::set<std::string> taken;
    for (const Json& field : schema["fields"]) taken.emplace(field["field"].text);
    std::string fields;
    for (const Json& field : schema["fields"]) {
      const std::string_view given = field["field"].text;
      std::string valid = valid_name(given);
      while (valid != given && !taken.insert(valid).second) valid += '_';
      const bool widened = wide_ && of_columns && field["type"].text != "string";
      fields += fmt::format(R"({}{{"name":"{}","type":{})", fields.empty() ? "" : ",", valid,
                            type_of(field, widened));
      if (has_default(field) && !widened) {
        fields += R"(,"default":)" + text_of(field["default"]);
      } else if (widened || field["optional"].text == "true") {
        fields += R"(,"default":null)";
      }
      if (valid != given) fields += fmt::format(R"(,"{}":{})", kOriginalName, json_string(given));
      fields += '}';
    }
    const std::size_t dot = name.rfind('.');
    return fmt::format(R"({{"type":"record","name":"{}","namespace":"{}","fields":[{}]{}}})",
                       name.substr(dot + 1), name.substr(0, dot == std::string::npos ? 0 : dot),
                       fields, properties_of(schema));
  }

  bool wide_;
  std::set<std::string> defined_;
};

}  // namespace

std::string schema_from_connect(const Json& schema, bool wide) {
  return Translation(wide).type_of(schema);
}

}  // namespace cleave::format::avro
