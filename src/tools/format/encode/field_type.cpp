#include "tools/format/encode/field_type.h"

#include <fmt/core.h>

#include <map>

#include "tools/format/bytes.h"
#include "tools/format/encode/scalars.h"
#include "tools/format/json.h"
#include "tools/format/literals.h"

namespace cleave::format {
namespace {

using Kind = change::Value::Kind;

constexpr std::string_view kUnavailable = "__debezium_unavailable_value";

// Visits the braces and commas of an array's text, and each element that is not NULL.
void walk_array(std::string_view text, const auto& on_json, const auto& on_element) {
  std::string element;
  while (!text.empty()) {
    const char first = text.front();
    if (first == '{' || first == '}' || first == ',') {
      on_json(first == '{' ? "[" : first == '}' ? "]" : ",");
      text.remove_prefix(1);
    } else if (first == '"') {
      take_quoted(text, element);
      on_element(element);
    } else {
      const std::string_view bare = text.substr(0, text.find_first_of(",}"));
      bare == "NULL" ? on_json("null") : on_element(bare);
      text.remove_prefix(bare.size());
    }
  }
}

// JSON has no place for bounds that do not start at 1.
bool has_bounds(std::string_view array) { return array.starts_with('['); }

Form form_of_text(const FieldType& type, std::string_view text) {
  if (!type.array) return {0, type.is_misfit != nullptr && type.is_misfit(text)};
  if (has_bounds(text)) return {0, true};
  Form form{static_cast<int>(text.find_first_not_of('{'))};
  if (type.is_misfit == nullptr) return form;
  walk_array(
      text, [](std::string_view /*json*/) {},
      [&](std::string_view element) { form.strings |= type.is_misfit(element); });
  return form;
}

bool has_placeholder_codes(const FieldType& type) {
  return type.array && type.literal.starts_with("int");
}

void append_placeholder(std::string& out, const FieldType& type) {
  if (type.array) out += '[';
  if (type.literal == "bytes") {
    append_base64(out += '"', kUnavailable);
    out += '"';
  } else if (has_placeholder_codes(type)) {
    for (const char code : kUnavailable) out += fmt::format("{},", int{code});
    out.pop_back();
  } else {
    append_string(out, kUnavailable);
  }
  if (type.array) out += ']';
}

}  // namespace

FieldType field_type(std::string_view type_name, std::int32_t modifier) {
  static const std::map<std::string_view, FieldType> kTypes{
      {"bool", {encode::boolean, "boolean"}},
      {"int2", {encode::integer, "int16"}},
      {"int4", {encode::integer, "int32"}},
      {"int8", {encode::integer, "int64"}},
      {"oid", {encode::integer, "int64"}},
      {"float4", {encode::floating, "float", "", encode::has_no_number}},
      {"float8", {encode::floating, "double", "", encode::has_no_number}},
      {"numeric", {encode::numeric, "string"}},
      {"bytea", {encode::bytea, "bytes"}},
      {"json", {encode::string, "string", "io.debezium.data.Json"}},
      {"jsonb", {encode::string, "string", "io.debezium.data.Json"}},
      {"hstore", {encode::hstore, "string", "io.debezium.data.Json"}},
      {"xml", {encode::string, "string", "io.debezium.data.Xml"}},
      {"uuid", {encode::string, "string", "io.debezium.data.Uuid"}},
      {"ltree", {encode::string, "string", "io.debezium.data.Ltree"}},
      {"point",
       {encode::point, "struct", "io.debezium.data.geometry.Point", encode::has_no_number}},
      {"date", {encode::date, "int32", "io.debezium.time.Date"}},
      {"time", {encode::micro_time, "int64", "io.debezium.time.MicroTime"}},
      {"timestamp",
       {encode::micro_timestamp, "int64", "io.debezium.time.MicroTimestamp", encode::is_too_late}},
      {"timetz", {encode::zoned_time, "string", "io.debezium.time.ZonedTime"}},
      {"tsvector", {encode::string, "string", "io.debezium.data.Tsvector"}},
      {"interval", {encode::interval, "string", "io.debezium.time.Interval"}},
  };
  if (modifier >= 0 && modifier <= 3) {
    if (type_name == "time") return {encode::milli_time, "int32", "io.debezium.time.Time"};
    if (type_name == "timestamp") {
      return {encode::milli_timestamp, "int64", "io.debezium.time.Timestamp"};
    }
  }
  if (type_name == "timestamptz") {
    return {encode::zoned_timestamp, "string", "io.debezium.time.ZonedTimestamp", nullptr,
            modifier < 0 ? 6 : modifier};
  }
  // Bytes do not say how many bits there are, so a bit string of no fixed length stays text.
  if (type_name == "bit" && modifier == 1) return {encode::boolean, "boolean"};
  if (type_name == "bit" && modifier > 1) {
    return {encode::bits, "bytes",  "io.debezium.data.Bits",
            nullptr,      modifier, fmt::format(R"("length":"{}")", modifier)};
  }
  const auto found = kTypes.find(type_name);
  return found != kTypes.end() ? found->second : FieldType{encode::string, "string"};
}

FieldType enum_type(const std::vector<std::string>& labels) {
  std::string allowed;
  for (const std::string& label : labels) allowed += (&label == labels.data() ? "" : ",") + label;
  return {.append = encode::string,
          .literal = "string",
          .semantic = "io.debezium.data.Enum",
          .parameters = R"("allowed":)" + json_string(allowed)};
}

FieldType money_type(int decimals) {
  return {.append = encode::money, .literal = "string", .digits = decimals};
}

void append_value(std::string& out, const FieldType& type, const change::Value& value,
                  bool in_one_form) {
  if (value.kind == Kind::unchanged) return append_placeholder(out, type);
  if (value.kind == Kind::null) {
    out += "null";
    return;
  }
  encode::Encoder* append =
      in_one_form && form_of_text(type, value.bytes).strings ? encode::string : type.append;
  if (!type.array) return append(out, value.bytes, type);
  if (has_bounds(value.bytes)) return append_string(out, value.bytes);
  walk_array(
      value.bytes, [&](std::string_view json) { out += json; },
      [&](std::string_view element) { append(out, element, type); });
}

Form form_of(const FieldType& type, const change::Value& value) {
  if (value.kind == Kind::null) return usual_form(type);
  if (value.kind != Kind::unchanged) return form_of_text(type, value.bytes);
  const bool suits =
      type.literal == "string" || type.literal == "bytes" || has_placeholder_codes(type);
  return {usual_form(type).depth, !suits};
}

std::string schema_members(const FieldType& type, Form form, bool optional) {
  if (form.depth > 0) {
    return fmt::format(R"("type":"array","items":{{{}}},"optional":{})",
                       schema_members(type, {form.depth - 1, form.strings}, true), optional);
  }
  if (form.strings) return fmt::format(R"("type":"string","optional":{})", optional);
  std::string members = fmt::format(R"("type":"{}",)", type.literal);
  if (type.literal == "struct") {
    members += R"("fields":[{"type":"double","optional":false,"field":"x"},)"
               R"({"type":"double","optional":false,"field":"y"},)"
               R"({"type":"bytes","optional":true,"field":"wkb"},)"
               R"({"type":"int32","optional":true,"field":"srid"}],)";
  }
  members += fmt::format(R"("optional":{})", optional);
  if (!type.semantic.empty()) members += fmt::format(R"(,"name":"{}","version":1)", type.semantic);
  if (!type.parameters.empty()) members += fmt::format(R"(,"parameters":{{{}}})", type.parameters);
  return members;
}

std::string encoding_name(const FieldType& type) {
  if (type.literal == "string") return "";
  if (type.semantic.empty()) return type.literal == "bytes" ? "bytes" : "";
  const std::string name(type.semantic.substr(type.semantic.rfind('.') + 1));
  return type.digits > 0 ? fmt::format("{}:{}", name, type.digits) : name;
}

}  // namespace cleave::format
