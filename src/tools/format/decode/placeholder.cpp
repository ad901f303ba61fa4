#include "tools/format/decode/placeholder.h"

#include <algorithm>

#include "tools/format/bytes.h"
#include "tools/format/decode/values.h"
#include "tools/format/json.h"

namespace cleave::format::decode {
namespace {

using Kind = Encoding::Kind;

// The UUID of version 3 that is named by the default placeholder.
constexpr std::string_view kDefaultUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

bool is_code(std::string_view number, char byte) {
  const std::size_t point = std::min(number.find('.'), number.size());
  return number.substr(0, point) == std::to_string(static_cast<signed char>(byte)) &&
         number.find_first_not_of(".0", point) == std::string_view::npos;
}

}  // namespace

Placeholder::Placeholder(std::string_view setting) {
  if (!setting.starts_with("hex:") || !read_hex(setting.substr(4), bytes_)) bytes_ = setting;
  is_default_ = bytes_ == DecoderOptions{}.unavailable_value;
  append_base64(base64_, bytes_);
  url_safe_ = base64_;
  std::ranges::replace(url_safe_, '+', '-');
  std::ranges::replace(url_safe_, '/', '_');
  append_hex(hex_, bytes_);
  hstore_ = fmt::format("{{{0}:{0}}}", json_string(bytes_));
}

bool Placeholder::matches(const Json& value, const Encoding& encoding, const ValueType& type,
                          Context& context) const {
  if (bytes_.empty()) return false;
  if (value.is_string()) return matches_string(value.text, encoding, type);
  if (value.size == 0) return false;
  const Json& first = *value.begin();
  if (value.is_object()) return value.size == 1 && first.name == bytes_ && first.text == bytes_;
  const ValueType& element = type.element ? *type.element : type;
  if (value.size == 1 && first.is_string()) {
    if (matches_string(first.text, encoding.element(), element)) return true;
    if (element.is(Family::uuid))
      return context.origin != Origin::cleave && matches_uuid(first.text);
  }
  return value.size == bytes_.size() && matches_codes(value, encoding.element(), element, context);
}

bool Placeholder::matches_string(std::string_view text, const Encoding& encoding,
                                 const ValueType& type) const {
  if (text == bytes_) return true;
  if (text == hstore_) return encoding.kind == Kind::json || !type.is(Family::text);
  const bool holds_bytes = encoding.kind == Kind::base64 || encoding.kind == Kind::bits ||
                           type.is(Family::bytea, Family::bit, Family::varbit);
  return holds_bytes && (text == base64_ || text == url_safe_ || text == hex_);
}

bool Placeholder::matches_uuid(std::string_view text) const {
  if (is_default_) return text == kDefaultUuid;
  if (text.size() != kDefaultUuid.size() || text[14] != '3') return false;
  throw Error(kUnreadable, "{} could be a value or stand for an unchanged one", excerpt(text))
      .with_hint("Leave the connector's unavailable.value.placeholder at its default.");
}

// An array of numbers has one for each byte.
bool Placeholder::matches_codes(const Json& array, const Encoding& encoding, const ValueType& type,
                                Context& context) const {
  const bool is_decimal = encoding.kind == Kind::decimal || encoding.kind == Kind::variable_decimal;
  std::string decoded;
  auto byte = bytes_.begin();
  for (const Json& element : array) {
    std::string_view number = element.text;
    if (!element.is_number()) {
      if (element.is_array() || !(is_decimal || type.is(Family::numeric))) return false;
      decoded.clear();
      append_value(decoded, element, encoding, is_decimal ? ValueType{Family::numeric} : type,
                   context);
      number = decoded;
    }
    if (!is_code(number, *byte++)) return false;
  }
  return true;
}

}  // namespace cleave::format::decode
