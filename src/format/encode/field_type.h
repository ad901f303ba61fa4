#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cleave::feed {

// How a column's values appear in a Debezium event.
struct FieldType {
  // Turns PostgreSQL's text, in the formats of kValueFormats, into JSON.
  void (*append)(std::string& out, std::string_view text);
  // Kafka Connect's type, and the name that says what the value means, if any.
  std::string_view literal;
  std::string_view semantic{};
  // The length of a bit string.
  std::int32_t bits = 0;
  // Whether the column is an array of what the members above describe.
  bool array = false;
};

// The statements that make a session write values as the encodings expect them.
inline constexpr std::string_view kValueFormats =
    "SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC';"
    "SET IntervalStyle = 'iso_8601'; SET extra_float_digits = 3; SET bytea_output = 'hex';"
    "SET lc_monetary = 'C'; SET search_path = 'pg_catalog'; SET quote_all_identifiers = off";

// By the name in pg_type of a base type, or "anyenum". A type that has no encoding is its text.
FieldType field_type(std::string_view type_name, std::int32_t modifier);

void append_value(std::string& out, const FieldType& type, std::string_view text);
// Debezium's placeholder for a large value that an update left alone.
void append_unavailable(std::string& out, const FieldType& type);
// The members of the type's schema, without braces.
std::string schema_members(const FieldType& type);

}  // namespace cleave::feed
