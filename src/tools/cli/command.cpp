#include "tools/cli/command.h"

#include "core/base/number.h"
#include "core/pq/conninfo.h"

namespace cleave::cli {

std::optional<std::string> Arguments::text(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return all(name).front();
}

std::optional<int> Arguments::number(const std::string& name, int least, int most) const {
  const std::optional<std::string> given = text(name);
  if (!given) return std::nullopt;
  const std::optional<int> value = number_in<int>(*given);
  if (!value || *value < least || *value > most) {
    throw Error(kWrongUsage, "{} takes a whole number from {} to {}", name, least, most);
  }
  return value;
}

pq::Address Arguments::address(const std::string& name) const {
  std::optional<pq::Address> parsed = pq::parse_conninfo(text(name).value_or(""));
  if (!parsed) {
    throw Error(kWrongUsage, "{} is not a valid connection string", name)
        .with_hint(
            "Write it as 'host=db1 dbname=shop user=me' or postgresql://me@db1/shop. In a URI's "
            "password, write @ as %40 and / as %2F.");
  }
  return *std::move(parsed);
}

}  // namespace cleave::cli
