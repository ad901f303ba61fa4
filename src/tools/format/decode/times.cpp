#include "tools/format/decode/times.h"

#include <algorithm>
#include <charconv>

#include "tools/format/decode/decoder.h"

namespace cleave::format::decode {
namespace {

using namespace std::chrono;

bool is_sign(char character) { return character == '+' || character == '-'; }

// The server would drop the offset of a time that goes into a column without a zone.
void append_in_utc(std::string& out, Count day, std::string_view time) {
  const std::string_view whole = time;
  const Count local = day * kNanosecondsPerDay + take_clock(time);
  const int sign = time.starts_with('-') ? -1 : time.starts_with('+') ? 1 : 0;
  if (sign != 0) time.remove_prefix(1);
  const std::int64_t offset = take_clock(time);
  if (sign == 0 || !time.empty() || offset >= kNanosecondsPerDay) {
    throw Error(kUnreadable, "{} is not a time as ISO 8601 writes it", excerpt(whole));
  }
  append_timestamp(out, local - Count{sign} * offset, Unit::nano, false);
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

std::optional<sys_time<milliseconds>> moment_of(const Json& count, int milliseconds_each) {
  constexpr std::int64_t kMillisecondsTo10000 = 253'402'300'800'000;
  std::int64_t number = -1;
  std::from_chars(count.text.data(), count.text.data() + count.text.size(), number);
  if (number < 0 || number >= kMillisecondsTo10000 / milliseconds_each) return std::nullopt;
  return sys_time<milliseconds>{milliseconds{number * milliseconds_each}};
}

bool append_written_date(std::string& out, std::string_view text, const ValueType& type) {
  if (text.starts_with("0000-00-00")) return false;
  if (text == "infinity" || text == "-infinity") {
    out += text;
    return true;
  }
  // Anything else the server would read by its own rules, even "today".
  std::string_view rest = text;
  const std::optional<std::int64_t> day = take_date(rest);
  if (!day) {
    throw Error(kUnreadable, "{} is not a date", excerpt(text))
        .with_hint("A column of type text can hold it.");
  }
  if (rest == "Z") rest = {};
  if (rest.starts_with('T') || rest.starts_with(' ')) rest.remove_prefix(1);
  if (type.is(Family::timestamp) && std::ranges::any_of(rest, is_sign)) {
    append_in_utc(out, *day, rest);
    return true;
  }
  const std::string_view era = append_day(out, *day);
  if (!rest.empty()) (out += ' ') += rest;
  out += era;
  return true;
}

}  // namespace cleave::format::decode
