#pragma once

// From PostgreSQL's text for a value to Debezium's JSON for it.

#include <string>
#include <string_view>

namespace cleave::feed {

void append_boolean(std::string& out, std::string_view text);
void append_integer(std::string& out, std::string_view text);
void append_float(std::string& out, std::string_view text);
void append_numeric(std::string& out, std::string_view text);
void append_money(std::string& out, std::string_view text);
void append_bytea(std::string& out, std::string_view text);
void append_bits(std::string& out, std::string_view text);
void append_point(std::string& out, std::string_view text);
void append_hstore(std::string& out, std::string_view text);

// Takes a string in double quotes, with backslash escapes, off the front of the text.
void take_quoted(std::string_view& text, std::string& contents);

}  // namespace cleave::feed
