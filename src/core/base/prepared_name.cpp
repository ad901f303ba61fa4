#include "core/base/prepared_name.h"

#include <fmt/core.h>

#include <charconv>

namespace cleave {
namespace {

constexpr std::string_view kPrefix = "cleave_";

// Takes a number and the underscore behind it off the front.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  std::uint64_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  if (failure != std::errc{} || !text.starts_with('_')) return std::nullopt;
  text.remove_prefix(1);
  return number;
}

}  // namespace

PreparedName::PreparedName(std::uint64_t transaction, NodeId node, std::uint64_t salt)
    : transaction_(transaction),
      text_(fmt::format("{}{}_{}_{:016x}", kPrefix, transaction, node.value(), salt)) {}

std::optional<PreparedName> PreparedName::parse(std::string_view gid) {
  if (!gid.starts_with(kPrefix)) return std::nullopt;
  std::string_view rest = gid.substr(kPrefix.size());
  const std::optional<std::uint64_t> transaction = take_number(rest);
  if (!transaction || !take_number(rest) || rest.empty() ||
      rest.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return std::nullopt;
  }
  return PreparedName(*transaction, gid);
}

Sql PreparedName::matches_gid() { return sql("gid ~ '^cleave_[0-9]+_[0-9]+_[0-9a-f]+$'"); }

Sql PreparedName::gid_has_transaction() { return sql("gid ~ '^cleave_[0-9]+_'"); }

Sql PreparedName::transaction_of_gid() { return sql("split_part(gid, '_', 2)"); }

Sql PreparedName::listing() {
  return sql("SELECT gid FROM pg_prepared_xacts WHERE database = current_database() AND {}",
             matches_gid());
}

std::vector<PreparedName> PreparedName::all_in(Session& database) {
  std::vector<PreparedName> names;
  for (const std::string& gid : database.values<std::string>(listing())) {
    if (std::optional<PreparedName> name = parse(gid)) names.push_back(std::move(*name));
  }
  return names;
}

}  // namespace cleave
