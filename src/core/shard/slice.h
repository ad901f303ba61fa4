#pragma once

#include <compare>
#include <cstdint>

namespace cleave {

// The hash of a row's distribution value, as PostgreSQL's hash partitioning computes it.
enum class RowHash : std::uint64_t {};

// The rows that a shard owns: those whose hash leaves this remainder.
struct Slice {
  std::uint32_t modulus = 1;
  std::uint32_t remainder = 0;

  constexpr bool contains(RowHash hash) const {
    return static_cast<std::uint64_t>(hash) % modulus == remainder;
  }
  constexpr bool contains(Slice other) const {
    return other.modulus % modulus == 0 && other.remainder % modulus == remainder;
  }
  constexpr auto operator<=>(const Slice&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace cleave
