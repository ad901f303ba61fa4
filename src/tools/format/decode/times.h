#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "tools/format/decode/json.h"
#include "tools/format/decode/value_type.h"
#include "tools/format/times.h"

namespace cleave::format::decode {

// Throws unless the text is a whole number of at most 20 digits.
Count read_count(std::string_view text);

// The time of a message, if it is a number and before the year 10000.
std::optional<std::chrono::sys_time<std::chrono::milliseconds>> moment_of(const Json& count,
                                                                          int milliseconds_each);

// For a date or timestamp column, from MySQL's text or ISO 8601. False for MySQL's zero date.
bool append_written_date(std::string& out, std::string_view text, const ValueType& type);

}  // namespace cleave::format::decode
