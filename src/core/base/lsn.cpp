#include "core/base/lsn.h"

#include <charconv>
#include <optional>

#include "core/base/error.h"

namespace cleave {
namespace {

std::optional<std::uint32_t> parse_half(std::string_view digits) {
  std::uint32_t half = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, failure] = std::from_chars(digits.data(), end, half, 16);
  if (failure != std::errc{} || stop != end) return std::nullopt;
  return half;
}

}  // namespace

Lsn Lsn::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash != std::string_view::npos) {
    const auto high = parse_half(text.substr(0, slash));
    const auto low = parse_half(text.substr(slash + 1));
    if (high && low) return Lsn{std::uint64_t{*high} << 32U | *low};
  }
  throw Error(sqlstate::kInvalidParameter, "\"{}\" is not a WAL position", text);
}

std::string Lsn::text() const {
  return fmt::format("{:X}/{:X}", value_ >> 32U, value_ & 0xFFFFFFFFU);
}

}  // namespace cleave
