#include "tools/format/decode/inference.h"

#include <algorithm>

#include "tools/format/bytes.h"
#include "tools/format/decimal.h"

namespace cleave::format::decode {
namespace {

using Kind = Encoding::Kind;

constexpr std::string_view kUseSchemas = "set value.converter.schemas.enable=true in the connector";

bool consists_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// Debezium takes the unit from the precision of the source's column.
Unit unit_of(const ValueType& type) {
  return type.precision.value_or(6) <= 3 ? Unit::milli : Unit::micro;
}

// Today's dates, read in the wrong unit, fall in the first weeks of 1970 or after the year 9999.
void check_unit(const Json& value, const ValueType& type, Origin origin) {
  constexpr Count kMillisecondsTo1980 = 315'532'800'000;
  constexpr Count kMillisecondsTo2100 = 4'102'444'800'000;
  constexpr Count kSecondsTo10001 = 253'433'923'200;
  const Count count = read_count(value.text);
  // MySQL's DATETIME comes in milliseconds, whatever its year.
  const bool could_be_milliseconds = origin == Origin::debezium_mysql
                                         ? count != 0 && count > -kMillisecondsTo2100
                                         : count >= kMillisecondsTo1980;
  const bool too_early = !type.precision && could_be_milliseconds && count < kMillisecondsTo2100;
  // cleave stream 0.1 says no unit, and has all of PostgreSQL's years.
  const bool too_late = (origin != Origin::cleave || unit_of(type) == Unit::milli) &&
                        count >= kSecondsTo10001 * static_cast<int>(unit_of(type));
  if (is_infinite(count) || !(too_early || too_late)) return;
  throw Error(kUnreadable, "{} does not seem to be in {}, as the column's precision implies",
              value.text, unit_of(type) == Unit::milli ? "milliseconds" : "microseconds")
      .with_hint("Give the column the precision that it has in the source, or {}.", kUseSchemas);
}

// Read as microseconds, any time of day in milliseconds falls in the day's first minute and a half.
void check_time_unit(const Json& value, const ValueType& type) {
  constexpr Count kMillisecondsPerHour = 3'600'000;
  const Count count = read_count(value.text);
  if (type.precision || count < kMillisecondsPerHour || count > 24 * kMillisecondsPerHour) return;
  throw Error(kUnreadable, "{} could be milliseconds or microseconds", value.text)
      .with_hint("Give the column the precision that it has in the source, such as 6, or {}.",
                 kUseSchemas);
}

Encoding infer_number(const Json& value, const ValueType& type, Origin origin) {
  if (type.is(Family::date)) return {Kind::date};
  if (type.is(Family::interval)) return {Kind::time};
  if (type.is(Family::time)) {
    if (origin == Origin::debezium_mysql) return {Kind::time};
    check_time_unit(value, type);
    return {.kind = Kind::time, .unit = unit_of(type)};
  }
  if (!type.is(Family::timestamp, Family::timestamptz)) return {Kind::plain};
  check_unit(value, type, origin);
  return {.kind = Kind::timestamp, .unit = unit_of(type)};
}

Encoding infer_decimal(std::string_view text, const ValueType& type, Context& context) {
  if (context.origin == Origin::cleave || context.decimals == DecimalForm::digits ||
      text == "Infinity" || text.starts_with('-') || !read_base64(text, context.bytes)) {
    return {Kind::plain};
  }
  const bool could_be_digits = context.decimals == DecimalForm::unstated &&
                               consists_of(text, "0123456789") && !text.starts_with('0');
  if (!type.scale) {
    if (could_be_digits) return {Kind::plain};
    throw Error(kUnreadable, "neither the message nor the column gives the scale of {}",
                excerpt(text))
        .with_hint("Give the column the scale that it has in the source, or {}.", kUseSchemas);
  }
  // Debezium takes the 11 bits of a negative scale for a positive one, and pads with as many zeros.
  constexpr int kScaleModulus = 2048;
  if (*type.scale < 0 && !could_be_digits && std::ssize(context.bytes) > *type.precision / 2 + 1)
    return {Kind::decimal, *type.scale + kScaleModulus};
  if (!could_be_digits) return {Kind::decimal, type.scale};
  // A reading that the column cannot hold is not what the source had.
  context.text.clear();
  append_decimal(context.text, context.bytes, 0);
  if (std::ssize(context.text) - 1 > type.precision) return {Kind::plain};
  if (std::ssize(text) + *type.scale > type.precision) return {Kind::decimal, type.scale};
  throw Error(kUnreadable, "{} could be digits or base64", excerpt(text))
      .with_hint("Copy the connector's decimal.handling.mode to the source's settings, or {}.",
                 kUseSchemas);
}

// A schema calls bytes a string only where binary.handling.mode is not the default.
Kind infer_bytes(std::string_view text, Kind stated, const Context& context) {
  if (!context.from_debezium() || context.origin == Origin::cleave) return Kind::base64;
  if (context.binaries == BinaryForm::hex) return Kind::hex;
  if (context.binaries == BinaryForm::base64 || text.empty() || text.size() % 2 != 0 ||
      !consists_of(text, "0123456789abcdef")) {
    return Kind::base64;
  }
  const bool could_be_base64 = text.size() % 4 == 0;
  if (stated == Kind::plain && !could_be_base64) return Kind::hex;
  // Short base64 often has only such letters, and it is the default.
  if (stated == Kind::unstated && could_be_base64 && text.size() < 16) return Kind::base64;
  throw Error(kUnreadable, "{} could be hexadecimal or base64", excerpt(text))
      .with_hint("Copy the connector's binary.handling.mode to the source's settings.");
}

Encoding infer_string(std::string_view text, const ValueType& type, Context& context) {
  if (type.is(Family::numeric)) return infer_decimal(text, type, context);
  if (type.is(Family::bit) && (context.origin != Origin::cleave || type.precision)) {
    const bool spelt_out = std::ssize(text) == type.precision && consists_of(text, "01");
    return {spelt_out ? Kind::plain : Kind::bits};
  }
  if (type.is(Family::varbit) && context.origin != Origin::cleave) return {Kind::bits};
  if (type.is(Family::array) && context.origin == Origin::debezium_mysql) return {Kind::set};
  return {Kind::plain};
}

}  // namespace

Encoding infer(const Json& value, Kind stated, const ValueType& type, Context& context) {
  if (value.is_string() && type.is(Family::bytea) && context.origin != Origin::mongodb) {
    return {infer_bytes(value.text, stated, context)};
  }
  if (!context.from_debezium()) return {Kind::plain};
  if (value.is_string() && type.is_json()) return {Kind::json};
  if (stated == Kind::plain) return {Kind::plain};
  if (value.is_number()) return infer_number(value, type, context.origin);
  if (value.is_string()) return infer_string(value.text, type, context);
  if (value.is_object() && type.is_number()) return {Kind::variable_decimal};
  if (value.is_object() && type.is(Family::point, Family::geometry, Family::bytea)) {
    return {Kind::spatial};
  }
  return {Kind::plain};
}

}  // namespace cleave::format::decode
