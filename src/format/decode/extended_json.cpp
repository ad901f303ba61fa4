#include "format/decode/extended_json.h"

#include <algorithm>

#include "format/decode/binary.h"
#include "format/decode/scalars.h"

namespace cleave::sync::decode {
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

}  // namespace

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

}  // namespace cleave::sync::decode
