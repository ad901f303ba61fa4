#include "tools/format/decode/scalars.h"

#include <algorithm>
#include <array>
#include <limits>

#include "tools/format/bytes.h"
#include "tools/format/decimal.h"
#include "tools/format/decode/spatial.h"
#include "tools/format/literals.h"

namespace cleave::format::decode {
namespace {

using Kind = Encoding::Kind;

// The value of a JSON number such as 12, 12.00 or 1.2E1.
Count whole_number(std::string_view text) {
  const auto ends_digits = [](char letter) { return letter == '.' || letter > '9'; };
  if (std::ranges::none_of(text, ends_digits)) return read_count(text);
  const std::size_t letter = std::min(text.find_first_of("eE"), text.size());
  std::string_view exponent = text.substr(std::min(letter + 1, text.size()));
  if (exponent.starts_with('+')) exponent.remove_prefix(1);
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  Count places = Count{std::min(text.find('.'), letter) - sign} +
                 (exponent.empty() ? 0 : read_count(exponent));
  constexpr Count kTooLarge = Count{1} << 100U;
  Count number = 0;
  for (const char digit : text.substr(sign, letter - sign)) {
    if (digit == '.') continue;
    if (places-- > 0) {
      number = std::min(number * 10 + (digit - '0'), kTooLarge);
    } else if (digit != '0') {
      throw Error(kUnreadable, "{} is not a whole number", excerpt(text));
    }
  }
  for (; places > 0 && number != 0 && number < kTooLarge; --places) number *= 10;
  return sign != 0 ? -number : number;
}

void append_integer(std::string& out, Count number, const ValueType& type) {
  const Count bound = Count{1} << (type.precision.value_or(64) - 1);
  if (number < -bound || number >= bound) {
    throw Error(kUnreadable, "the number is out of the type's range");
  }
  append_count(out, number);
}

void append_number_as_bits(std::string& out, Count number, const ValueType& type) {
  // Older versions of Maxwell write the 64th bit as a sign.
  if (number < std::numeric_limits<std::int64_t>::min() || number >> 64U > 0) {
    throw Error(kUnreadable, "the number has more than 64 bits");
  }
  std::array<char, 8> bytes{};
  for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<char>(number >> 8 * at);
  append_bits(out, {bytes.data(), bytes.size()}, type.precision);
}

void append_plain_number(std::string& out, const Json& value, const ValueType& type) {
  if (type.is(Family::integer)) return append_integer(out, whole_number(value.text), type);
  if (type.is(Family::bit, Family::varbit)) {
    return append_number_as_bits(out, whole_number(value.text), type);
  }
  if (type.is(Family::boolean)) {
    if (value.text != "0" && value.text != "1") refuse_for_type(value);
    out += value.text == "1" ? 't' : 'f';
    return;
  }
  if (!type.is(Family::numeric, Family::floating, Family::text, Family::other)) {
    refuse_for_type(value);
  }
  if (type.currency_digits) {
    return append_shifted(out, value.text, *type.currency_digits - kMoneyDigitsInC);
  }
  out += value.text;
}

void append_plain_boolean(std::string& out, const Json& value, const ValueType& type) {
  const bool truth = value.text == "true";
  if (type.is(Family::text, Family::other)) {
    out += value.text;
  } else if (type.is(Family::varbit)) {
    out += truth ? '1' : '0';
  } else if (type.is_number() || type.is(Family::boolean, Family::bit)) {
    append_plain_number(out, {.kind = Json::Kind::number, .text = truth ? "1" : "0"}, type);
  } else {
    refuse_for_type(value);
  }
}

void append_written_number(std::string& out, const Json& value, const ValueType& type) {
  const std::string_view text = value.text;
  if (is_json_number(text)) return append_plain_number(out, value, type);
  if (type.is(Family::integer)) return append_integer(out, read_count(text), type);
  if (text == "NaN" || text == "NAN") {
    out += "NaN";
  } else if (text == "Infinity" || text == "POSITIVE_INFINITY") {
    out += "Infinity";
  } else if (text == "-Infinity" || text == "NEGATIVE_INFINITY") {
    out += "-Infinity";
  } else {
    refuse_for_type(value);
  }
}

bool append_plain_string(std::string& out, const Json& value, const ValueType& type) {
  if (type.is(Family::date, Family::timestamp, Family::timestamptz)) {
    return append_written_date(out, value.text, type);
  }
  if (type.is_number()) {
    append_written_number(out, value, type);
  } else if (type.is(Family::point)) {
    append_written_point(out, value.text);
  } else if (type.is(Family::bytea)) {
    append_hex(out += "\\x", value.text);
  } else {
    out += value.text;
  }
  return true;
}

void append_encoded_bits(std::string& out, const Json& value, const Encoding& encoding,
                         const ValueType& type, Context& context) {
  const std::string_view bytes = bytes_of(value, context);
  if (type.is(Family::bit) && type.precision) return append_bits(out, bytes, type.precision);
  if (type.is(Family::bytea)) {
    std::ranges::reverse(context.bytes);
    return append_hex(out += "\\x", context.bytes);
  }
  if (type.is_number() || type.is(Family::boolean)) {
    context.bytes += '\0';
    std::ranges::reverse(context.bytes);
    context.text.clear();
    append_decimal(context.text, context.bytes, 0);
    return append_plain_number(out, {.kind = Json::Kind::number, .text = context.text}, type);
  }
  // For bits of varying length, Debezium's schema has only the greatest.
  const bool fills_length =
      encoding.digits > 0 && (context.origin == Origin::cleave ||
                              (Count{*encoding.digits} + 7) / 8 == Count{bytes.size()});
  append_bits(out, bytes, fills_length ? encoding.digits : std::nullopt);
}

void append_encoded_bytes(std::string& out, const Json& value, Kind kind, const ValueType& type,
                          Context& context) {
  if (kind == Kind::base64) {
    bytes_of(value, context);
  } else if (!read_hex(value.text, context.bytes)) {
    throw Error(kUnreadable, "{} is not hexadecimal", excerpt(value));
  }
  if (!type.is(Family::bytea, Family::text, Family::uuid)) refuse_for_type(value);
  append_hex(out += type.is(Family::uuid) ? "" : "\\x", context.bytes);
}

void append_counted_time(std::string& out, const Json& value, const Encoding& encoding,
                         const ValueType& type) {
  if (type.is_number()) return append_plain_number(out, value, type);
  const Count count = whole_number(value.text);
  const bool wants_duration = type.is(Family::time, Family::interval);
  const bool wants_date = type.is(Family::date, Family::timestamp, Family::timestamptz);
  if (!type.is(Family::text) && !(encoding.kind == Kind::time ? wants_duration : wants_date)) {
    refuse_for_type(value);
  }
  if (encoding.kind == Kind::date) return append_date(out, count);
  if (encoding.kind == Kind::timestamp) {
    return append_timestamp(out, count, encoding.unit, type.is(Family::timestamptz));
  }
  if (type.is(Family::time) &&
      (count < 0 || count > Count{kSecondsPerDay} * static_cast<int>(encoding.unit))) {
    throw Error(kUnreadable, "{} is not a time of day", excerpt(value))
        .with_hint("Use an interval column, or the precision that the source's column has.");
  }
  append_duration(out, count, encoding.unit);
}

}  // namespace

void refuse_for_type(const Json& value) {
  throw Error(kUnreadable, "{} does not suit the column's type", excerpt(value));
}

std::string_view bytes_of(const Json& base64, Context& context) {
  if (!base64.is_string() || !read_base64(base64.text, context.bytes)) {
    throw Error(kUnreadable, "{} is not base64", excerpt(base64));
  }
  return context.bytes;
}

void append_encoded_decimal(std::string& out, const Json& value, const Encoding& encoding,
                            const ValueType& type, Context& context) {
  context.text.clear();
  if (encoding.kind == Kind::decimal) {
    append_decimal(context.text, bytes_of(value, context), encoding.digits.value_or(0));
  } else {
    if (!value["scale"].is_number()) refuse_for_type(value);
    const Count scale = std::clamp<Count>(read_count(value["scale"].text), -1'000'000, 1'000'000);
    append_decimal(context.text, bytes_of(value["value"], context), static_cast<int>(scale));
  }
  append_plain_number(out, {.kind = Json::Kind::number, .text = context.text}, type);
}

bool append_scalar(std::string& out, const Json& value, const Encoding& encoding,
                   const ValueType& type, Context& context) {
  const Kind kind = encoding.kind;
  if (value.is_boolean()) {
    append_plain_boolean(out, value, type);
  } else if (value.is_number()) {
    if (kind == Kind::date || kind == Kind::time || kind == Kind::timestamp) {
      append_counted_time(out, value, encoding, type);
    } else {
      append_plain_number(out, value, type);
    }
  } else if (kind == Kind::decimal) {
    append_encoded_decimal(out, value, encoding, type, context);
  } else if (kind == Kind::bits) {
    append_encoded_bits(out, value, encoding, type, context);
  } else if (kind == Kind::base64 || kind == Kind::hex) {
    append_encoded_bytes(out, value, kind, type, context);
  } else {
    return append_plain_string(out, value, type);
  }
  return true;
}

}  // namespace cleave::format::decode
