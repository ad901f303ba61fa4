#include "tools/format/encode/scalars.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <limits>

#include "tools/format/bytes.h"
#include "tools/format/decimal.h"
#include "tools/format/json.h"
#include "tools/format/literals.h"
#include "tools/format/times.h"

namespace cleave::format::encode {
namespace {

void append_bytes(std::string& out, std::string_view bytes) {
  append_base64(out += '"', bytes);
  out += '"';
}

// Leaves the time of day.
std::int64_t take_days(std::string_view& text) {
  const std::optional<std::int64_t> days = take_date(text);
  if (!days) throw Error(sqlstate::kProtocolViolation, "a date is not in ISO format");
  if (!text.empty()) text.remove_prefix(1);
  return *days;
}

template <Unit kUnit>
std::int64_t since_midnight(std::string_view time) {
  return take_clock(time) / (1'000'000'000 / static_cast<int>(kUnit));
}

template <Unit kUnit>
Count since_1970(std::string_view text) {
  using Limits = std::numeric_limits<std::int64_t>;
  constexpr bool kSaturates = kUnit == Unit::micro;
  if (text == "infinity") return kSaturates ? Limits::max() : kInfinity;
  if (text == "-infinity") return kSaturates ? Limits::min() : kMinusInfinity;
  const Count days = take_days(text);
  return days * kSecondsPerDay * static_cast<int>(kUnit) + since_midnight<kUnit>(text);
}

}  // namespace

bool has_no_number(std::string_view text) {
  return std::ranges::any_of(text, [](char letter) { return letter == 'N' || letter == 'I'; });
}

bool is_too_late(std::string_view text) {
  constexpr std::size_t kDigitsOfLateYears = 6;
  return text.find('-') == kDigitsOfLateYears && since_1970<Unit::micro>(text) >= kInfinity;
}

void string(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_string(out, text);
}

void boolean(std::string& out, std::string_view text, const FieldType& /*type*/) {
  out += text == "t" || text == "1" ? "true" : "false";
}

void integer(std::string& out, std::string_view text, const FieldType& /*type*/) { out += text; }

void floating(std::string& out, std::string_view text, const FieldType& /*type*/) {
  if (text.ends_with('N') || text.ends_with('y')) return append_string(out, text);
  // Many parsers read -0 as an integer, which has no sign to keep.
  out += text == "-0" ? "-0.0" : text;
}

void numeric(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_string(out, text == "NaN"         ? "NAN"
                     : text == "Infinity"  ? "POSITIVE_INFINITY"
                     : text == "-Infinity" ? "NEGATIVE_INFINITY"
                                           : text);
}

void money(std::string& out, std::string_view text, const FieldType& type) {
  std::string number(text);
  std::erase_if(number, [](char character) { return character == '$' || character == ','; });
  append_shifted(out += '"', number, kMoneyDigitsInC - type.digits);
  out += '"';
}

void bytea(std::string& out, std::string_view text, const FieldType& /*type*/) {
  std::string bytes;
  if (!text.starts_with("\\x") || !read_hex(text.substr(2), bytes)) {
    throw Error(sqlstate::kProtocolViolation, "bytes are not in hexadecimal format");
  }
  append_bytes(out, bytes);
}

void bits(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_bytes(out, bytes_of_bits(text.substr(std::min(text.find('1'), text.size()))));
}

void point(std::string& out, std::string_view text, const FieldType& type) {
  const std::size_t comma = text.find(',');
  const std::string_view x = text.substr(1, comma - 1);
  const std::string_view y = text.substr(comma + 1, text.size() - comma - 2);
  floating(out += R"({"x":)", x, type);
  floating(out += R"(,"y":)", y, type);
  // Well-known binary, lowest byte first.
  std::string binary("\1\1\0\0\0", 5);
  for (const std::string_view coordinate : {x, y}) {
    double number = 0;
    std::from_chars(coordinate.begin(), coordinate.end(), number);
    for (unsigned shift = 0; shift < 64; shift += 8) {
      binary += static_cast<char>(std::bit_cast<std::uint64_t>(number) >> shift);
    }
  }
  append_bytes(out += R"(,"wkb":)", binary);
  out += R"(,"srid":null})";
}

// From "a"=>"1", "b"=>NULL to a string that holds a JSON object.
void hstore(std::string& out, std::string_view text, const FieldType& /*type*/) {
  std::string object = "{";
  std::string word;
  while (!text.empty()) {
    if (text.front() == '"') {
      take_quoted(text, word);
      append_string(object, word);
      continue;
    }
    if (text.starts_with("=>")) object += ':';
    if (text.starts_with("NULL")) object += "null";
    if (text.starts_with(',')) object += ',';
    text.remove_prefix(1);
  }
  append_string(out, object + '}');
}

void date(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_count(out, text == "infinity"    ? kInfiniteDate
                    : text == "-infinity" ? kMinusInfiniteDate
                                          : take_days(text));
}

void milli_time(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_count(out, since_midnight<Unit::milli>(text));
}

void micro_time(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_count(out, since_midnight<Unit::micro>(text));
}

void milli_timestamp(std::string& out, std::string_view text, const FieldType& /*type*/) {
  append_count(out, since_1970<Unit::milli>(text));
}

void micro_timestamp(std::string& out, std::string_view text, const FieldType& /*type*/) {
  if (is_too_late(text)) return append_string(out, text);
  append_count(out, since_1970<Unit::micro>(text));
}

// PostgreSQL leaves out an offset's minutes when they are zero.
void zoned_time(std::string& out, std::string_view text, const FieldType& /*type*/) {
  out += '"';
  if (text.ends_with("+00")) {
    out.append(text.substr(0, text.size() - 3)) += 'Z';
  } else {
    out.append(text).append(text.size() - text.find_last_of("+-") == 3 ? ":00" : "");
  }
  out += '"';
}

void zoned_timestamp(std::string& out, std::string_view text, const FieldType& type) {
  if (text.ends_with("infinity")) return append_string(out, text);
  append_iso_day(out += '"', take_days(text));
  if (!text.ends_with("+00")) throw Error(sqlstate::kProtocolViolation, "a time is not in UTC");
  text.remove_suffix(3);
  (out += 'T') += text;
  // Debezium writes as many decimals as the column has.
  constexpr std::string_view kZeros = ".000000";
  const std::size_t written = text.size() - std::string_view("00:00:00").size();
  const std::size_t wanted = type.digits > 0 ? type.digits + 1 : 0;
  if (written < wanted) out += kZeros.substr(written, wanted - written);
  out += "Z\"";
}

// PostgreSQL leaves out the parts that are zero, and Debezium has all six.
void interval(std::string& out, std::string_view text, const FieldType& /*type*/) {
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

}  // namespace cleave::format::encode
