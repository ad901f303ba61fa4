#include "format/encode/times.h"

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <limits>

#include "base/error.h"
#include "format/json.h"

namespace cleave::feed {
namespace {

constexpr std::int64_t kMicrosecondsPerDay = 86'400'000'000;

// Takes the digits off the front, and the separator after them.
std::int64_t take_number(std::string_view& text) {
  std::int64_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{}) {
    throw Error(sqlstate::kProtocolViolation, "a date or time is not in ISO format");
  }
  text.remove_prefix(std::min<std::size_t>(end - text.data() + 1, text.size()));
  return number;
}

// In ISO 8601, 1 BC is the year 0.
std::int64_t take_year(std::string_view& text) {
  const bool before_christ = text.ends_with(" BC");
  if (before_christ) text.remove_suffix(3);
  const std::int64_t number = take_number(text);
  return before_christ ? 1 - number : number;
}

std::int64_t take_days_since_1970(std::string_view& text) {
  using namespace std::chrono;
  // The calendar repeats every 400 years, and std::chrono::year ends long before PostgreSQL's.
  constexpr std::int64_t kDaysPerCycle = 146'097;
  const std::int64_t full_year = take_year(text);
  const month its_month(take_number(text));
  const day its_day(take_number(text));
  const sys_days in_cycle = year(static_cast<int>(full_year % 400)) / its_month / its_day;
  return full_year / 400 * kDaysPerCycle + in_cycle.time_since_epoch().count();
}

std::int64_t microseconds_since_midnight(std::string_view text) {
  std::int64_t total = 0;
  for (int part = 0; part < 3; ++part) total = total * 60 + take_number(text);
  for (std::size_t digit = 0; digit < 6; ++digit) {
    total = total * 10 + (digit < text.size() ? text[digit] - '0' : 0);
  }
  return total;
}

void append_timestamp(std::string& out, std::string_view text, int microseconds_per_unit) {
  if (text.ends_with("infinity")) {
    out += text.starts_with('-') ? "-9223372036832400000" : "9223372036825200000";
    return;
  }
  // Counted from 1970, PostgreSQL's last thirty years do not fit in 64 bits.
  const __int128 days = take_days_since_1970(text);
  const __int128 total = days * kMicrosecondsPerDay + microseconds_since_midnight(text);
  out += fmt::format("{}", total / microseconds_per_unit);
}

// PostgreSQL leaves out an offset's minutes when they are zero.
std::string with_iso_offset(std::string_view time) {
  const std::size_t sign = time.find_last_of("+-");
  const std::string_view offset = time.substr(sign);
  if (offset == "+00") return fmt::format("{}Z", time.substr(0, sign));
  return fmt::format("{}{}", time, offset.size() == 3 ? ":00" : "");
}

}  // namespace

void append_date(std::string& out, std::string_view text) {
  using Limits = std::numeric_limits<std::int32_t>;
  out += std::to_string(text == "infinity"    ? Limits::max()
                        : text == "-infinity" ? Limits::min()
                                              : take_days_since_1970(text));
}

void append_milli_time(std::string& out, std::string_view text) {
  out += std::to_string(microseconds_since_midnight(text) / 1000);
}

void append_micro_time(std::string& out, std::string_view text) {
  out += std::to_string(microseconds_since_midnight(text));
}

void append_milli_timestamp(std::string& out, std::string_view text) {
  append_timestamp(out, text, 1000);
}

void append_micro_timestamp(std::string& out, std::string_view text) {
  append_timestamp(out, text, 1);
}

void append_zoned_time(std::string& out, std::string_view text) {
  append_string(out, with_iso_offset(text));
}

void append_zoned_timestamp(std::string& out, std::string_view text) {
  if (text.ends_with("infinity")) return append_string(out, text);
  const std::int64_t year = take_year(text);
  const std::string_view sign = year < 0 ? "-" : year > 9999 ? "+" : "";
  const std::size_t blank = text.find(' ');
  out += fmt::format(R"("{}{:04}-{}T{}")", sign, std::abs(year), text.substr(0, blank),
                     with_iso_offset(text.substr(blank + 1)));
}

// PostgreSQL leaves out the parts that are zero, and Debezium has all six.
void append_interval(std::string& out, std::string_view text) {
  if (!text.starts_with('P')) return append_string(out, text);
  constexpr std::string_view kUnits = "YMDHMS";
  std::array<std::string_view, kUnits.size()> parts{"0", "0", "0", "0", "0", "0"};
  std::size_t first_unit = 0;
  for (text.remove_prefix(1); !text.empty();) {
    const std::size_t letter = text.find_first_of("YMDTHS");
    if (text.at(letter) == 'T') {
      first_unit = kUnits.find('H');
    } else {
      parts.at(kUnits.find(text[letter], first_unit)) = text.substr(0, letter);
    }
    text.remove_prefix(letter + 1);
  }
  out += fmt::format(R"("P{}Y{}M{}DT{}H{}M{}S")", parts[0], parts[1], parts[2], parts[3], parts[4],
                     parts[5]);
}

}  // namespace cleave::feed
