#include "tools/format/avro/type.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "tools/format/decode/json.h"
#include "tools/format/json.h"
#include "tools/format/unreadable.h"

namespace cleave::format::avro {
namespace {

using decode::excerpt;
using decode::Json;
using Kind = Type::Kind;

// Names can make a short text stand for a huge tree, or a deep one.
constexpr std::size_t kMostTypes = 200'000;
constexpr int kDeepest = 100;

// Both in the order of Kind.
constexpr std::string_view kPrimitives[] = {"boolean", "int",   "long",   "float",
                                            "double",  "bytes", "string", "null"};
constexpr std::string_view kConnectTypes[] = {"boolean", "int32",  "int64",  "float", "double",
                                              "bytes",   "string", "string", "bytes", "string",
                                              "array",   "map",    "struct"};

constexpr std::pair<std::string_view, std::string_view> kLogicalTypes[] = {
    {"decimal", "org.apache.kafka.connect.data.Decimal"},
    {"date", "org.apache.kafka.connect.data.Date"},
    {"time-millis", "org.apache.kafka.connect.data.Time"},
    {"time-micros", "io.debezium.time.MicroTime"},
    {"timestamp-millis", "org.apache.kafka.connect.data.Timestamp"},
    {"timestamp-micros", "io.debezium.time.MicroTimestamp"},
    {"timestamp-nanos", "io.debezium.time.NanoTimestamp"},
    {"local-timestamp-millis", "io.debezium.time.Timestamp"},
    {"local-timestamp-micros", "io.debezium.time.MicroTimestamp"},
    {"local-timestamp-nanos", "io.debezium.time.NanoTimestamp"}};

Error unusable(std::string_view reason) {
  return Error(kUnreadable, "the message's Avro schema {}", reason);
}

// An array of such values could have any length in a few bytes.
bool takes_no_bytes(const Type& type) {
  return type.kind == Kind::null || (type.kind == Kind::fixed && type.size == 0) ||
         (type.kind == Kind::record && std::ranges::all_of(type.parts, takes_no_bytes));
}

bool is_ordinary(const Type& branch) { return branch.kind != Kind::null && !branch.is_misfit(); }

void annotate(Type& type, const Json& schema) {
  type.semantic = schema["connect.name"].text;
  if (schema["connect.parameters"].is_object())
    append_json(type.parameters, schema["connect.parameters"]);
  if (!type.semantic.empty()) return;
  for (const auto& [logical, semantic] : kLogicalTypes) {
    if (schema["logicalType"].text == logical) type.semantic = semantic;
  }
  if (schema["logicalType"].text != "decimal") return;
  const Json& scale = schema["scale"];
  type.parameters =
      fmt::format(R"({{"scale":{}}})", json_string(scale.is_null() ? "0" : scale.text));
}

class SchemaParser {
 public:
  Type parse(const Json& schema, const std::string& space) {
    if (schema.is_string()) return named(schema.text, space);
    if (schema.is_array()) return choice(schema, space);
    if (!schema.is_object()) throw unusable("is malformed");
    const std::string_view kind = schema["type"].text;
    if (kind == "record" || kind == "enum" || kind == "fixed") return define(schema, space);
    Type type;
    if (kind == "array" || kind == "map") {
      type.kind = kind == "array" ? Kind::array : Kind::map;
      type.parts.push_back(parse(schema[kind == "array" ? "items" : "values"], space));
      if (takes_no_bytes(type.parts.front())) throw unusable("has a list of empty values");
    } else {
      type = parse(schema["type"], space);
    }
    if (schema.find("connect.name") != nullptr || schema.find("logicalType") != nullptr)
      annotate(type, schema);
    return type;
  }

 private:
  static std::string full_name(std::string_view name, std::string_view space) {
    if (space.empty() || name.find('.') != std::string_view::npos) return std::string(name);
    return fmt::format("{}.{}", space, name);
  }

  void count(const Type& type, int depth) {
    if (++types_ > kMostTypes || depth > kDeepest) throw unusable("is too large");
    for (const Type& part : type.parts) count(part, depth + 1);
  }

  Type named(std::string_view name, const std::string& space) {
    const auto* primitive = std::ranges::find(kPrimitives, name);
    if (primitive != std::end(kPrimitives)) return {static_cast<Kind>(primitive - kPrimitives)};
    auto found = defined_.find(full_name(name, space));
    if (found == defined_.end()) found = defined_.find(std::string(name));
    if (found == defined_.end())
      throw unusable(fmt::format("has the unknown or recursive type {}", excerpt(name)));
    count(found->second, 0);
    return found->second;
  }

  Type choice(const Json& branches, const std::string& space) {
    Type type{Kind::choice};
    for (const Json& branch : branches) {
      if (type.parts.emplace_back(parse(branch, space)).kind == Kind::choice)
        throw unusable("has a union in a union");
    }
    if (std::ranges::count_if(type.parts, is_ordinary) != 1)
      throw unusable("has a union of several types, which no column has");
    return type;
  }

  Type define(const Json& schema, const std::string& outer) {
    const Json* given = schema.find("namespace");
    const std::string name = full_name(schema["name"].text, given != nullptr ? given->text : outer);
    const std::size_t dot = name.rfind('.');
    Type type;
    if (schema["type"].text == "record") {
      type.kind = Kind::record;
      for (const Json& field : schema["fields"]) {
        type.parts.push_back(
            parse(field["type"], name.substr(0, dot == std::string::npos ? 0 : dot)));
        type.parts.back().field =
            field[field[kOriginalName].is_string() ? kOriginalName : "name"].text;
      }
    } else if (schema["type"].text == "enum") {
      type.kind = Kind::enumeration;
      for (const Json& symbol : schema["symbols"]) type.symbols.emplace_back(symbol.text);
    } else {
      type.kind = Kind::fixed;
      const std::string_view size = schema["size"].text;
      if (std::from_chars(size.data(), size.data() + size.size(), type.size).ec != std::errc{} ||
          type.size < 0 || std::cmp_greater(type.size, decode::kMaxMessageBytes)) {
        throw unusable("has a fixed type of no possible size");
      }
    }
    annotate(type, schema);
    return defined_[name] = std::move(type);
  }

  std::map<std::string, Type> defined_;
  std::size_t types_ = 0;
};

void append_members(std::string& out, const Type& whole) {
  const Type& type = whole.usual();
  out += fmt::format(R"("type":"{}","optional":{})", kConnectTypes[static_cast<int>(type.kind)],
                     whole.kind == Kind::choice);
  if (!type.semantic.empty()) out += R"(,"name":)" + json_string(type.semantic);
  if (!type.parameters.empty()) out += R"(,"parameters":)" + type.parameters;
  if (type.kind == Kind::array) out += R"(,"items":)" + connect_schema(type.parts.front());
  if (type.kind == Kind::map) {
    out += R"(,"keys":{"type":"string","optional":false},"values":)";
    out += connect_schema(type.parts.front());
  }
  if (type.kind != Kind::record) return;
  out += R"(,"fields":[)";
  for (const Type& field : type.parts) {
    out += &field == type.parts.data() ? "{" : ",{";
    append_members(out, field);
    out += fmt::format(R"(,"field":{}}})", json_string(field.field));
  }
  out += ']';
}

}  // namespace

const Type& Type::usual() const {
  return kind == Kind::choice ? *std::ranges::find_if(parts, is_ordinary) : *this;
}

Type parse_schema(const std::vector<std::string>& texts) {
  SchemaParser schemas;
  decode::JsonParser json;
  Type type;
  for (const std::string& text : texts) type = schemas.parse(json.parse(text), "");
  return type;
}

std::string connect_schema(const Type& type) {
  std::string out = "{";
  append_members(out, type);
  return out + '}';
}

}  // namespace cleave::format::avro
