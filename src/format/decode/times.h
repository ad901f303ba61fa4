#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "format/decode/json.h"
#include "format/decode/value_type.h"

namespace cleave::sync::decode {

// Microseconds from 1970 to PostgreSQL's last day do not fit in 64 bits.
using Count = __int128;

// How many make a second.
enum class Unit : std::int32_t { milli = 1'000, micro = 1'000'000, nano = 1'000'000'000 };

// Throws unless the text is a whole number of at most 20 digits.
Count read_count(std::string_view text);
bool is_infinite(Count since_1970);

// The time of a message, if it is a number and before the year 10000.
std::optional<std::chrono::sys_time<std::chrono::milliseconds>> moment_of(const Json& count,
                                                                          int milliseconds_each);

void append_date(std::string& out, Count days_since_1970);
void append_timestamp(std::string& out, Count since_1970, Unit unit, bool with_zone);
// As hours, minutes and seconds, which suits both a time and an interval.
void append_duration(std::string& out, Count count, Unit unit);

// For a date or timestamp column, from MySQL's text or ISO 8601. False for MySQL's zero date.
bool append_written_date(std::string& out, std::string_view text, const ValueType& type);

}  // namespace cleave::sync::decode
