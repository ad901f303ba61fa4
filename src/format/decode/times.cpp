#include "format/decode/times.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <limits>

#include "format/decode/decoder.h"

namespace cleave::sync::decode {
namespace {

using namespace std::chrono;

constexpr std::int64_t kSecondsPerDay = 86'400;
// The calendar repeats every 400 years, and std::chrono::year ends long before PostgreSQL's.
constexpr std::int64_t kDaysPerCycle = 146'097;
// PostgreSQL's range, in days since 1970.
constexpr std::int64_t kFirstDay = -2'440'588;
constexpr std::int64_t kLastDay = 2'145'042'905;
constexpr std::int64_t kLastDayOfTimestamps = 106'762'939;

constexpr Count kInfinity = 9'223'372'036'825'200'000;
constexpr Count kMinusInfinity = -9'223'372'036'832'400'000;

void append_padded(std::string& out, std::int64_t number, std::ptrdiff_t width) {
  std::array<char, 20> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  if (end - digits.begin() < width) out.append(width - (end - digits.begin()), '0');
  out.append(digits.data(), end - digits.begin());
}

// Returns what must follow the whole value.
std::string_view append_day(std::string& out, Count number, std::int64_t last) {
  if (number < kFirstDay || number > last) {
    throw Error(kUnreadable, "the date is outside PostgreSQL's range");
  }
  const auto since_1970 = static_cast<std::int64_t>(number);
  const year_month_day in_cycle{sys_days{days{since_1970 % kDaysPerCycle}}};
  const std::int64_t full_year = int{in_cycle.year()} + since_1970 / kDaysPerCycle * 400;
  append_padded(out, full_year > 0 ? full_year : 1 - full_year, 4);
  append_padded(out += '-', unsigned{in_cycle.month()}, 2);
  append_padded(out += '-', unsigned{in_cycle.day()}, 2);
  return full_year > 0 ? "" : " BC";
}

// The digits at the front, and the separator after them if one is named.
std::optional<std::int64_t> take_number(std::string_view& text, char separator = '\0') {
  std::uint32_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{}) return std::nullopt;
  text.remove_prefix(end - text.data());
  if (separator == '\0') return number;
  if (!text.starts_with(separator)) return std::nullopt;
  text.remove_prefix(1);
  return number;
}

// In seconds, from HH[:MM[:SS]].
std::int64_t take_clock(std::string_view& text) {
  std::int64_t total = 0;
  for (int part = 0; part < 3; ++part) {
    total = total * 60 + take_number(text).value_or(0);
    if (text.starts_with(':')) text.remove_prefix(1);
  }
  return total;
}

// The server would drop the offset of a time that goes into a column without a zone.
void append_in_utc(std::string& out, Count day, std::string_view time) {
  const std::string_view whole = time;
  Count nanoseconds = (day * kSecondsPerDay + take_clock(time)) * 1'000'000'000;
  if (time.starts_with('.')) time.remove_prefix(1);
  for (int worth = 100'000'000; !time.empty() && time[0] >= '0' && time[0] <= '9'; worth /= 10) {
    nanoseconds += (time.front() - '0') * worth;
    time.remove_prefix(1);
  }
  const int sign = time.starts_with('-') ? -1 : time.starts_with('+') ? 1 : 0;
  if (sign != 0) time.remove_prefix(1);
  const std::int64_t offset = take_clock(time);
  if (sign == 0 || !time.empty() || offset >= kSecondsPerDay) {
    throw Error(kUnreadable, "{} is not a time as ISO 8601 writes it", excerpt(whole));
  }
  append_timestamp(out, nanoseconds - Count{sign} * offset * 1'000'000'000, Unit::nano, false);
}

}  // namespace

Count read_count(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const auto is_digit = [](char digit) { return digit >= '0' && digit <= '9'; };
  if (digits.empty() || digits.size() > 20 || !std::ranges::all_of(digits, is_digit)) {
    throw Error(kUnreadable, "{} is not a whole number of at most 20 digits", excerpt(text));
  }
  Count count = 0;
  for (const char digit : digits) count = count * 10 + (digit - '0');
  return text.starts_with('-') ? -count : count;
}

bool is_infinite(Count since_1970) {
  return since_1970 == kInfinity || since_1970 == kMinusInfinity;
}

std::optional<sys_time<milliseconds>> moment_of(const Json& count, int milliseconds_each) {
  constexpr std::int64_t kMillisecondsTo10000 = 253'402'300'800'000;
  std::int64_t number = -1;
  std::from_chars(count.text.data(), count.text.data() + count.text.size(), number);
  if (number < 0 || number >= kMillisecondsTo10000 / milliseconds_each) return std::nullopt;
  return sys_time<milliseconds>{milliseconds{number * milliseconds_each}};
}

void append_date(std::string& out, Count days_since_1970) {
  using Limits = std::numeric_limits<std::int32_t>;
  // Debezium's own infinities have overflowed, and both lie far before PostgreSQL's first day.
  constexpr Count kOverflowedInfinity = -2'147'472'692;
  if (days_since_1970 == Limits::max() || days_since_1970 == kOverflowedInfinity) {
    out += "infinity";
  } else if (days_since_1970 == Limits::min() || days_since_1970 == kOverflowedInfinity + 1) {
    out += "-infinity";
  } else {
    out += append_day(out, days_since_1970, kLastDay);
  }
}

void append_timestamp(std::string& out, Count since_1970, Unit unit, bool with_zone) {
  // No source that counts in microseconds has a finite time at the very ends of 64 bits.
  using Limits = std::numeric_limits<std::int64_t>;
  const bool saturated =
      unit == Unit::nano && (since_1970 == Limits::max() || since_1970 == Limits::min());
  if (saturated || is_infinite(since_1970)) {
    out += since_1970 > 0 ? "infinity" : "-infinity";
    return;
  }
  const Count per_day = Count{kSecondsPerDay} * static_cast<int>(unit);
  const Count day = (since_1970 < 0 ? since_1970 - per_day + 1 : since_1970) / per_day;
  const std::string_view era = append_day(out, day, kLastDayOfTimestamps);
  append_duration(out += ' ', since_1970 - day * per_day, unit);
  if (with_zone) out += "+00";
  out += era;
}

void append_duration(std::string& out, Count count, Unit unit) {
  const Count length = count < 0 ? -count : count;
  if (length > std::numeric_limits<std::int64_t>::max()) {
    throw Error(kUnreadable, "the duration is outside PostgreSQL's range");
  }
  if (count < 0) out += '-';
  const std::int64_t per_second = static_cast<int>(unit);
  const std::int64_t whole = static_cast<std::int64_t>(length) / per_second;
  const std::int64_t fraction = static_cast<std::int64_t>(length) % per_second;
  append_padded(out, whole / 3600, 2);
  append_padded(out += ':', whole / 60 % 60, 2);
  append_padded(out += ':', whole % 60, 2);
  if (fraction == 0) return;
  append_padded(out += '.', fraction * (1'000'000'000 / per_second), 9);
  while (out.back() == '0') out.pop_back();
}

bool append_written_date(std::string& out, std::string_view text, const ValueType& type) {
  if (text.starts_with("0000-00-00")) return false;
  if (text == "infinity" || text == "-infinity") {
    out += text;
    return true;
  }
  const bool has_sign = text.starts_with('-') || text.starts_with('+');
  std::string_view rest = text.substr(has_sign ? 1 : 0);
  // Anything else the server would read by its own rules, even "today".
  const bool has_full_year = rest.find('-') >= 4;
  const std::int64_t its_year =
      take_number(rest, '-').value_or(0) * (text.starts_with('-') ? -1 : 1);
  const std::int64_t its_month = take_number(rest, '-').value_or(0);
  const std::int64_t its_day = take_number(rest).value_or(0);
  const year_month_day in_cycle = year(static_cast<int>(its_year % 400)) /
                                  month(std::min<std::int64_t>(its_month, 13)) /
                                  day(std::min<std::int64_t>(its_day, 32));
  if (!has_full_year || !in_cycle.ok()) {
    throw Error(kUnreadable, "{} is not a date", excerpt(text))
        .with_hint("A column of type text can hold it.");
  }
  if (rest.ends_with(" BC")) {
    out += text;
    return true;
  }
  const Count number =
      its_year / 400 * kDaysPerCycle + sys_days{in_cycle}.time_since_epoch().count();
  if (rest == "Z") rest = {};
  if (rest.starts_with('T') || rest.starts_with(' ')) rest.remove_prefix(1);
  const auto is_sign = [](char character) { return character == '+' || character == '-'; };
  if (type.is(Family::timestamp) && std::ranges::any_of(rest, is_sign)) {
    append_in_utc(out, number, rest);
    return true;
  }
  const std::string_view era = append_day(out, number, kLastDay);
  if (!rest.empty()) out.append(1, ' ').append(rest);
  out += era;
  return true;
}

}  // namespace cleave::sync::decode
