#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/change/tuple.h"

namespace cleave::format {

// How a column's values appear in a Debezium event.
struct FieldType {
  // Turns PostgreSQL's text, in the formats of kValueFormats, into JSON.
  void (*append)(std::string& out, std::string_view text, const FieldType& type);
  // Kafka Connect's type, and the name that says what the value means, if any.
  std::string_view literal;
  std::string_view semantic{};
  // For a type with values that `literal` cannot hold, and which are written as strings instead.
  bool (*is_misfit)(std::string_view text) = nullptr;
  // The length of a bit string, or the decimals of money or of a second.
  std::int32_t digits = 0;
  // The members of the schema's parameters.
  std::string parameters{};
  // Whether the column is an array of what the members above describe.
  bool array = false;
};

// The statements that make a session write values as the encodings expect them.
inline constexpr std::string_view kValueFormats =
    "SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC';"
    "SET IntervalStyle = 'iso_8601'; SET extra_float_digits = 3; SET bytea_output = 'hex';"
    "SET lc_monetary = 'C'; SET search_path = 'pg_catalog'; SET quote_all_identifiers = off";

// By the name in pg_type of a base type. A type that has no encoding is its text.
FieldType field_type(std::string_view type_name, std::int32_t modifier);
FieldType enum_type(const std::vector<std::string>& labels);
FieldType money_type(int decimals);

// What a value's JSON is made of. A PostgreSQL type has values of several forms, and a Kafka
// Connect schema allows only one: its converter would read NaN as 0, and a matrix as a list of
// zeros.
struct Form {
  // How deep in arrays the scalars are.
  int depth = 0;
  // Whether they are strings in place of the type's own literal.
  bool strings = false;

  bool operator==(const Form&) const = default;
};

inline Form usual_form(const FieldType& type) { return {type.array ? 1 : 0}; }
Form form_of(const FieldType& type, const change::Value& value);
// The members of the schema, without braces.
std::string schema_members(const FieldType& type, Form form, bool optional);

// A value that an update left alone becomes Debezium's placeholder. Unless `in_one_form` is set, an
// array or a point may mix numbers and strings, as Debezium's do.
void append_value(std::string& out, const FieldType& type, const change::Value& value,
                  bool in_one_form = false);

// What a reader without the schema must be told, if the JSON is not the value itself.
std::string encoding_name(const FieldType& type);

}  // namespace cleave::format
