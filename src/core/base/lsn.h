#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace cleave {

// A position in a server's write-ahead log.
class Lsn {
 public:
  constexpr Lsn() = default;
  constexpr explicit Lsn(std::uint64_t value) : value_(value) {}

  // Reads the server's "16/B374D848" form; throws on anything else.
  static Lsn parse(std::string_view text);
  std::string text() const;

  constexpr std::uint64_t value() const { return value_; }
  // Zero when this position is not behind the other.
  constexpr std::uint64_t bytes_behind(Lsn other) const {
    return other.value_ > value_ ? other.value_ - value_ : 0;
  }
  constexpr auto operator<=>(const Lsn&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  std::uint64_t value_ = 0;
};

}  // namespace cleave
