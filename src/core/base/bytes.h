#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace cleave {

// Reads big-endian fields, as PostgreSQL's protocols write them. Throws rather than pass the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) throw Error(sqlstate::kProtocolViolation, "a message ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  char tag() { return bytes(1).front(); }

  template <std::unsigned_integral Number>
  Number number() {
    std::uint64_t value = 0;
    for (const char byte : bytes(sizeof(Number))) {
      value = value << 8U | static_cast<unsigned char>(byte);
    }
    return static_cast<Number>(value);
  }

  // Text that ends with a zero byte.
  std::string_view text() {
    const std::string_view taken = bytes(rest_.find('\0'));
    bytes(1);
    return taken;
  }

 private:
  std::string_view rest_;
};

template <std::unsigned_integral Number>
void append_number(std::string& out, Number number) {
  for (unsigned shift = sizeof(Number) * 8; shift != 0; shift -= 8) {
    out += static_cast<char>(number >> (shift - 8));
  }
}

}  // namespace cleave
