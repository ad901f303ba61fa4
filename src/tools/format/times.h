#pragma once

// Between counts from 1970, as Debezium has them, and the text of dates and times.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cleave::format {

// Microseconds from 1970 to PostgreSQL's last day do not fit in 64 bits.
using Count = __int128;

// How many make a second.
enum class Unit : std::int32_t { milli = 1'000, micro = 1'000'000, nano = 1'000'000'000 };

inline constexpr std::int64_t kSecondsPerDay = 86'400;
inline constexpr std::int64_t kNanosecondsPerDay = kSecondsPerDay * 1'000'000'000;

// Debezium's infinities. A timestamp's are these in any unit, or else the very ends of 64 bits.
inline constexpr std::int64_t kInfinity = 9'223'372'036'825'200'000;
inline constexpr std::int64_t kMinusInfinity = -9'223'372'036'832'400'000;
inline constexpr std::int64_t kInfiniteDate = 2'146'033'979;
inline constexpr std::int64_t kMinusInfiniteDate = -2'147'472'691;

inline bool is_infinite(Count since_1970) {
  return since_1970 == kInfinity || since_1970 == kMinusInfinity || since_1970 == INT64_MAX ||
         since_1970 == INT64_MIN;
}

// Takes a date in ISO 8601 or PostgreSQL's ISO style off the front, and " BC" off the back.
// Returns its days since 1970, if it is a date.
std::optional<std::int64_t> take_date(std::string_view& text);
// Takes HH[:MM[:SS[.FFF]]] off the front, and returns it in nanoseconds.
std::int64_t take_clock(std::string_view& text);

void append_count(std::string& out, Count count);

// As ISO 8601 writes it, where 1 BC is the year 0.
void append_iso_day(std::string& out, std::int64_t days_since_1970);
// The rest are as PostgreSQL reads them. This one returns the era, which must end the whole value.
std::string_view append_day(std::string& out, Count days_since_1970);
void append_date(std::string& out, Count days_since_1970);
void append_timestamp(std::string& out, Count since_1970, Unit unit, bool with_zone);
// As hours, minutes and seconds, which suits both a time and an interval.
void append_duration(std::string& out, Count count, Unit unit);

}  // namespace cleave::format
