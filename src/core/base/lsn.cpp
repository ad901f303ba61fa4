#include "core/base/lsn.h"

#include <optional>

#include "core/base/error.h"
#include "core/base/number.h"

namespace cleave {
namespace {

std::optional<std::uint32_t> parse_half(std::string_view digits) {
  return number_in<std::uint32_t>(digits, 16);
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
