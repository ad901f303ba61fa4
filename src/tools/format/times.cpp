#include "tools/format/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include "tools/format/unreadable.h"

namespace cleave::format {
namespace {

using namespace std::chrono;
using Limits = std::numeric_limits<std::int64_t>;

// The calendar repeats every 400 years, and std::chrono::year ends long before PostgreSQL's.
constexpr std::int64_t kDaysPerCycle = 146'097;
// PostgreSQL's range, in days since 1970.
constexpr std::int64_t kFirstDay = -2'440'588;
constexpr std::int64_t kLastDay = 2'145'042'905;
constexpr std::int64_t kLastDayOfTimestamps = 106'762'939;

[[noreturn]] void refuse_date() {
  throw Error(kUnreadable, "the date is outside PostgreSQL's range");
}

bool starts_with_digit(std::string_view text) {
  return !text.empty() && text.front() >= '0' && text.front() <= '9';
}

bool take(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

// Zero if there are no digits.
std::int64_t take_number(std::string_view& text, int most_digits) {
  std::int64_t number = 0;
  for (; most_digits > 0 && starts_with_digit(text); --most_digits, text.remove_prefix(1)) {
    number = number * 10 + (text.front() - '0');
  }
  return number;
}

void append_padded(std::string& out, std::int64_t number, std::size_t width) {
  const fmt::format_int digits(number);
  for (std::size_t size = digits.size(); size < width; ++size) out += '0';
  out.append(digits.data(), digits.size());
}

// Such as "-12-31" and ":59:59".
void append_pairs(std::string& out, char separator, unsigned first, unsigned second) {
  const auto digit = [](unsigned number) { return static_cast<char>('0' + number % 10); };
  const std::array text{separator, digit(first / 10),  digit(first),
                        separator, digit(second / 10), digit(second)};
  out.append(text.data(), text.size());
}

struct CivilDay {
  explicit CivilDay(std::int64_t since_1970)
      : in_cycle(sys_days{days{since_1970 % kDaysPerCycle}}),
        full_year(int{in_cycle.year()} + since_1970 / kDaysPerCycle * 400) {}

  void append(std::string& out, std::int64_t written_year) const {
    append_padded(out, written_year, 4);
    append_pairs(out, '-', unsigned{in_cycle.month()}, unsigned{in_cycle.day()});
  }

  year_month_day in_cycle;
  std::int64_t full_year;
};

}  // namespace

std::optional<std::int64_t> take_date(std::string_view& text) {
  const bool before_christ = text.ends_with(" BC");
  if (before_christ) text.remove_suffix(3);
  const bool negative = !take(text, '+') && take(text, '-');
  const std::size_t size = text.size();
  const std::int64_t number = take_number(text, 9);
  if (size - text.size() < 4 || !take(text, '-')) return std::nullopt;
  const std::int64_t full_year = before_christ ? 1 - number : negative ? -number : number;
  const month its_month(take_number(text, 2));
  const day its_day(take(text, '-') ? take_number(text, 2) : 0);
  const year_month_day in_cycle = year(static_cast<int>(full_year % 400)) / its_month / its_day;
  if (!in_cycle.ok() || starts_with_digit(text)) return std::nullopt;
  return full_year / 400 * kDaysPerCycle + sys_days{in_cycle}.time_since_epoch().count();
}

std::int64_t take_clock(std::string_view& text) {
  std::int64_t total = 0;
  for (int part = 0; part < 3; ++part) {
    total = total * 60 + take_number(text, 2);
    take(text, ':');
  }
  total *= 1'000'000'000;
  if (!take(text, '.')) return total;
  for (std::int64_t worth = 100'000'000; starts_with_digit(text); worth /= 10) {
    total += take_number(text, 1) * worth;
  }
  return total;
}

void append_count(std::string& out, Count count) {
  if (count > Limits::max() || count < Limits::min()) {
    out += fmt::format("{}", count);
    return;
  }
  const fmt::format_int digits(static_cast<std::int64_t>(count));
  out.append(digits.data(), digits.size());
}

void append_iso_day(std::string& out, std::int64_t days_since_1970) {
  const CivilDay civil(days_since_1970);
  if (civil.full_year < 0) out += '-';
  if (civil.full_year > 9999) out += '+';
  civil.append(out, std::abs(civil.full_year));
}

std::string_view append_day(std::string& out, Count days_since_1970) {
  if (days_since_1970 < kFirstDay || days_since_1970 > kLastDay) refuse_date();
  const CivilDay civil(static_cast<std::int64_t>(days_since_1970));
  civil.append(out, civil.full_year > 0 ? civil.full_year : 1 - civil.full_year);
  return civil.full_year > 0 ? "" : " BC";
}

void append_date(std::string& out, Count days_since_1970) {
  // Some versions of Debezium let infinity overflow, and cleave 0.1 wrote the ends of 32 bits.
  if (days_since_1970 == kInfiniteDate || days_since_1970 == kMinusInfiniteDate - 1 ||
      days_since_1970 == INT32_MAX) {
    out += "infinity";
  } else if (days_since_1970 == kMinusInfiniteDate || days_since_1970 == INT32_MIN) {
    out += "-infinity";
  } else {
    out += append_day(out, days_since_1970);
  }
}

void append_timestamp(std::string& out, Count since_1970, Unit unit, bool with_zone) {
  if (is_infinite(since_1970)) {
    out += since_1970 > 0 ? "infinity" : "-infinity";
    return;
  }
  const Count per_day = Count{kSecondsPerDay} * static_cast<int>(unit);
  const Count number = (since_1970 < 0 ? since_1970 - per_day + 1 : since_1970) / per_day;
  if (number > kLastDayOfTimestamps) refuse_date();
  const std::string_view era = append_day(out, number);
  append_duration(out += ' ', since_1970 - number * per_day, unit);
  if (with_zone) out += "+00";
  out += era;
}

void append_duration(std::string& out, Count count, Unit unit) {
  const Count length = count < 0 ? -count : count;
  if (length > Limits::max()) {
    throw Error(kUnreadable, "the duration is outside PostgreSQL's range");
  }
  if (count < 0) out += '-';
  const std::int64_t per_second = static_cast<int>(unit);
  const std::int64_t whole = static_cast<std::int64_t>(length) / per_second;
  const std::int64_t fraction = static_cast<std::int64_t>(length) % per_second;
  append_padded(out, whole / 3600, 2);
  append_pairs(out, ':', whole / 60 % 60, whole % 60);
  if (fraction == 0) return;
  append_padded(out += '.', fraction * (1'000'000'000 / per_second), 9);
  while (out.back() == '0') out.pop_back();
}

}  // namespace cleave::format
