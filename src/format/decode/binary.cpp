#include "format/decode/binary.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <vector>

#include "format/decode/decoder.h"

namespace cleave::sync::decode {
namespace {

// What PostgreSQL's numeric holds.
constexpr int kMaxWholeDigits = 131'072;
constexpr int kMaxScale = 16'383;
constexpr std::size_t kMaxDecimalBytes = 61'232;

constexpr std::array<std::int8_t, 256> kBase64Values = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::int8_t at = 0; at < 26; ++at) {
    values['A' + at] = at;
    values['a' + at] = static_cast<std::int8_t>(26 + at);
    if (at < 10) values['0' + at] = static_cast<std::int8_t>(52 + at);
  }
  values['+'] = values['-'] = 62;
  values['/'] = values['_'] = 63;
  return values;
}();

// Appends the digits of the absolute value, lowest first, perhaps with zeros above them.
void append_reversed_digits(std::string& out, std::string_view bytes, bool negative) {
  constexpr std::uint32_t kBase = 1'000'000'000;
  thread_local std::vector<std::uint32_t> groups;
  groups.assign(1, 0);
  const auto multiply_and_add = [](std::uint64_t factor, std::uint64_t carry) {
    for (std::uint32_t& group : groups) {
      carry += group * factor;
      group = static_cast<std::uint32_t>(carry % kBase);
      carry /= kBase;
    }
    for (; carry != 0; carry /= kBase) groups.push_back(static_cast<std::uint32_t>(carry % kBase));
  };
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    const std::string_view word = bytes.substr(at, 4);
    std::uint64_t number = 0;
    for (const char byte : word) {
      number = number << 8U | static_cast<unsigned char>(negative ? ~byte : byte);
    }
    multiply_and_add(std::uint64_t{1} << 8 * word.size(), number);
  }
  if (negative) multiply_and_add(1, 1);
  for (std::uint32_t group : groups) {
    for (int digit = 0; digit < 9; ++digit, group /= 10) out += static_cast<char>('0' + group % 10);
  }
}

}  // namespace

bool read_base64(std::string_view text, std::string& bytes) {
  bytes.clear();
  if (text.size() % 4 != 0) return false;
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  bytes.resize(text.size() * 3 / 4);
  char* next = bytes.data();
  std::uint32_t held = 0;
  unsigned bits = 0;
  for (const unsigned char digit : text) {
    if (kBase64Values[digit] < 0) return false;
    held = held << 6U | static_cast<std::uint8_t>(kBase64Values[digit]);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    *next++ = static_cast<char>(held >> bits);
  }
  return true;
}

bool read_hex(std::string_view text, std::string& bytes) {
  bytes.clear();
  if (text.size() % 2 != 0) return false;
  for (const char* pair = text.data(); pair != text.data() + text.size(); pair += 2) {
    std::uint8_t byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return false;
    bytes += static_cast<char>(byte);
  }
  return true;
}

void append_hex(std::string& out, std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::size_t at = out.size();
  out.resize(at + 2 * bytes.size());
  for (const unsigned char byte : bytes) {
    out[at++] = kDigits[byte >> 4U];
    out[at++] = kDigits[byte & 15U];
  }
}

void append_bits(std::string& out, std::string_view bytes, std::optional<int> width) {
  const auto is_set = [&](std::size_t bit) {
    return bit / 8 < bytes.size() && (static_cast<unsigned char>(bytes[bit / 8]) >> bit % 8 & 1U);
  };
  std::size_t used = bytes.size() * 8;
  while (used > 0 && !is_set(used - 1)) --used;
  const std::size_t count = width ? *width : std::max<std::size_t>(used, bytes.empty() ? 0 : 1);
  if (used > count) throw Error(kUnreadable, "the value has {} bits instead of {}", used, count);
  for (std::size_t bit = count; bit > 0; --bit) out += is_set(bit - 1) ? '1' : '0';
}

void append_decimal(std::string& out, std::string_view bytes, int scale) {
  if (bytes.empty()) throw Error(kUnreadable, "a decimal has no bytes");
  if (bytes.size() > kMaxDecimalBytes || scale > kMaxScale || scale < -kMaxWholeDigits) {
    throw Error(kUnreadable, "a decimal has more digits than PostgreSQL can hold");
  }
  const bool negative = static_cast<unsigned char>(bytes.front()) >= 0x80U;
  if (negative) out += '-';
  const std::size_t start = out.size();
  out.append(std::max(-scale, 0), '0');
  append_reversed_digits(out, bytes, negative);
  const std::size_t point = start + std::max(scale, 0);
  while (out.size() > point && out.back() == '0') out.pop_back();
  if (out.size() <= point) out.resize(point + 1, '0');
  if (scale > 0) out.insert(point, 1, '.');
  std::reverse(out.begin() + static_cast<std::ptrdiff_t>(start), out.end());
}

}  // namespace cleave::sync::decode
