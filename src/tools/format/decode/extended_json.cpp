#include "tools/format/decode/extended_json.h"

#include <algorithm>

#include "tools/format/bytes.h"
#include "tools/format/decimal.h"
#include "tools/format/decode/scalars.h"
#include "tools/format/json.h"

namespace cleave::format::decode {
namespace {

using Kind = Encoding::Kind;

constexpr std::string_view kWrappers[] = {
    "$oid",    "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal",
    "$binary", "$uuid", "$symbol",     "$timestamp", "$undefined"};

bool append_milliseconds(std::string& out, std::string_view count, const ValueType& type,
                         Context& context) {
  if (!type.is(Family::text)) {
    if (!is_json_number(count)) throw Error(kUnreadable, "{} is not a date", excerpt(count));
    return append_scalar(out, {.kind = Json::Kind::number, .text = count},
                         {.kind = Kind::timestamp, .unit = Unit::milli}, type, context);
  }
  append_timestamp(out, read_count(count), Unit::milli, true);
  return true;
}

// The strict form has the subtype beside the bytes, and the later ones have both inside.
bool append_binary(std::string& out, const Json& value, const ValueType& type, Context& context) {
  const Json& inner = value["$binary"];
  const Json& bytes = inner.is_object() ? inner["base64"] : inner;
  const std::string_view subtype = inner.is_object() ? inner["subType"].text : value["$type"].text;
  const bool is_uuid = subtype == "04" || subtype == "4";
  if (type.is(Family::uuid) && !is_uuid) {
    throw Error(kUnreadable, "bytes of subtype {} are not a UUID in standard order",
                excerpt(subtype))
        .with_hint("A column of type bytea can hold them.");
  }
  if (bytes_of(bytes, context).size() == 16 && is_uuid && type.is(Family::text)) {
    const std::size_t start = out.size();
    append_hex(out, context.bytes);
    for (const std::size_t at : {20, 16, 12, 8}) out.insert(start + at, 1, '-');
    return true;
  }
  return append_scalar(out, bytes, {Kind::base64}, type, context);
}

void append_canonical_number(std::string& out, std::string_view number) {
  std::string digits;
  append_shifted(digits, number, 0);
  if (digits.find('.') != std::string::npos) digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  out += digits == "-0" ? "0" : digits;
}

Count milliseconds_of(const Json& date) {
  if (!date.is_string()) return read_count((date.is_object() ? date["$numberLong"] : date).text);
  std::string utc;
  append_written_date(utc, date.text, ValueType{Family::timestamp});
  std::string_view rest = utc;
  const std::optional<std::int64_t> day = take_date(rest);
  if (!day) throw Error(kUnreadable, "{} is not a date", excerpt(date));
  if (!rest.empty()) rest.remove_prefix(1);
  return (Count{*day} * kNanosecondsPerDay + take_clock(rest)) / 1'000'000;
}

void append_canonical_bytes(std::string& out, std::string_view base64, std::string subtype) {
  for (char& digit : subtype) digit |= 'a' - 'A';
  if (subtype.size() == 1) subtype = {'0', subtype.front()};
  out += fmt::format(R"({{"$binary":{},"$type":{}}})", json_string(base64), json_string(subtype));
}

// False if it has only one spelling.
bool append_canonical_scalar(std::string& out, const Json& value) {
  const Json& inner = *value.begin();
  if (const Json* binary = value.find("$binary")) {
    const bool is_strict = !binary->is_object();
    append_canonical_bytes(out, (is_strict ? *binary : (*binary)["base64"]).text,
                           std::string((is_strict ? value["$type"] : (*binary)["subType"]).text));
  } else if (inner.name == "$uuid") {
    std::string digits(inner.text);
    std::erase(digits, '-');
    std::string bytes;
    if (!read_hex(digits, bytes)) refuse_for_type(value);
    digits.clear();
    append_base64(digits, bytes);
    append_canonical_bytes(out, digits, "04");
  } else if (inner.name == "$date") {
    append_count(out += R"({"$date":)", milliseconds_of(inner));
    out += '}';
  } else if (inner.name.starts_with("$number") && inner.name != "$numberDecimal" &&
             is_json_number(inner.text)) {
    append_canonical_number(out, inner.text);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void append_canonical(std::string& out, const Json& value) {
  if (value.is_number()) return append_canonical_number(out, value.text);
  if (value.size == 0) return append_json(out, value);
  if (is_extended_scalar(value) && append_canonical_scalar(out, value)) return;
  out += value.is_object() ? '{' : '[';
  for (const Json& each : value) {
    if (&each != &value + 1) out += ',';
    if (value.is_object()) (out += json_string(each.name)) += ':';
    append_canonical(out, each);
  }
  out += value.is_object() ? '}' : ']';
}

bool is_extended_scalar(const Json& value) {
  if (!value.is_object() || value.size == 0 || value.size > 2) return false;
  if (value.size == 2) return value.find("$binary") != nullptr && value.find("$type") != nullptr;
  return std::ranges::find(kWrappers, (*value.begin()).name) != std::end(kWrappers);
}

bool append_extended_scalar(std::string& out, const Json& value, const ValueType& type,
                            Context& context) {
  if (value.find("$binary") != nullptr) return append_binary(out, value, type, context);
  const Json& inner = *value.begin();
  if (inner.name == "$undefined") return false;
  if (inner.name == "$date" && !inner.is_string()) {
    const Json& count = inner.is_object() ? inner["$numberLong"] : inner;
    return append_milliseconds(out, count.text, type, context);
  }
  if (inner.name == "$timestamp") {
    // Its counter within the second has no place in any other type.
    if (!type.is(Family::text)) refuse_for_type(value);
    append_json(out, value);
    return true;
  }
  if (!inner.is_string()) refuse_for_type(value);
  if (inner.name.starts_with("$number") && is_json_number(inner.text)) {
    return append_scalar(out, {.kind = Json::Kind::number, .text = inner.text}, no_schema(), type,
                         context);
  }
  const bool as_bytes = inner.name == "$oid" && type.is(Family::bytea);
  return append_scalar(out, inner, {as_bytes ? Kind::hex : Kind::plain}, type, context);
}

}  // namespace cleave::format::decode
