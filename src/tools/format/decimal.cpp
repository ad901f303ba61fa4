#include "tools/format/decimal.h"

#include <gmpxx.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "tools/format/unreadable.h"

namespace cleave::format {
namespace {

// What PostgreSQL's numeric holds.
constexpr int kMaxWholeDigits = 131'072;
constexpr int kMaxScale = 16'383;
constexpr std::size_t kMaxBytes = 61'232;

[[noreturn]] void refuse_length() {
  throw Error(kUnreadable, "a decimal has more digits than PostgreSQL can hold");
}

// Divides the digits that start at `start` by ten to the power of `scale`.
void place_point(std::string& out, std::size_t start, std::int64_t scale) {
  if (scale > kMaxScale || scale < -kMaxWholeDigits) refuse_length();
  if (scale < 0) out.append(-scale, '0');
  out.erase(start, std::min(out.find_first_not_of('0', start), out.size() - 1) - start);
  if (scale <= 0) return;
  const auto count = static_cast<std::int64_t>(out.size() - start);
  if (count <= scale) out.insert(start, scale + 1 - count, '0');
  out.insert(out.size() - scale, 1, '.');
}

}  // namespace

void append_decimal(std::string& out, std::string_view bytes, int scale) {
  if (bytes.empty()) throw Error(kUnreadable, "a decimal has no bytes");
  if (bytes.size() > kMaxBytes) refuse_length();
  thread_local mpz_class number;
  mpz_import(number.get_mpz_t(), bytes.size(), 1, 1, 1, 0, bytes.data());
  if (static_cast<unsigned char>(bytes.front()) >= 0x80U) {
    number = (mpz_class(1) << 8 * bytes.size()) - number;
    out += '-';
  }
  const std::size_t start = out.size();
  out.resize(start + mpz_sizeinbase(number.get_mpz_t(), 10) + 1);
  out.resize(start + std::strlen(mpz_get_str(out.data() + start, 10, number.get_mpz_t())));
  place_point(out, start, scale);
}

void append_shifted(std::string& out, std::string_view number, int places) {
  int exponent = 0;
  if (const std::size_t letter = number.find_first_of("eE"); letter != std::string_view::npos) {
    const std::string_view power = number.substr(letter + (number[letter + 1] == '+' ? 2 : 1));
    if (std::from_chars(power.begin(), power.end(), exponent).ec != std::errc{}) refuse_length();
    number = number.substr(0, letter);
  }
  if (number.starts_with('-')) {
    out += '-';
    number.remove_prefix(1);
  }
  const std::size_t start = out.size();
  const std::size_t point = std::min(number.find('.'), number.size());
  const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
  out.append(number.substr(0, point)).append(fraction);
  place_point(out, start, std::ssize(fraction) - exponent - places);
}

}  // namespace cleave::format
