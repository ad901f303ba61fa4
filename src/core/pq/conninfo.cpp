#include "core/pq/conninfo.h"

#include <libpq-fe.h>

namespace cleave::pq {
namespace {

// libpq ends a URI's password at the first "@" or "/". It takes the rest for a host, a port or a
// database, and those are quoted in errors.
bool spills_password(std::string_view text) {
  if (!text.starts_with("postgresql:") && !text.starts_with("postgres:")) return false;
  text = text.substr(text.find(':') + 1);
  if (!text.starts_with("//")) return true;
  text = text.substr(2, text.find('?') - 2);
  const std::size_t last = text.rfind('@');
  return last != std::string_view::npos && text.find(':') < last && text.find_first_of("@/") < last;
}

std::optional<Address> take_options(PQconninfoOption* first) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> owner(first, PQconninfoFree);
  if (!owner) return std::nullopt;
  Address address;
  for (const PQconninfoOption* option = first; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) address[option->keyword] = option->val;
  }
  return address;
}

}  // namespace

std::optional<Address> parse_conninfo(const std::string& text) {
  if (spills_password(text)) return std::nullopt;
  if (text.find('=') == std::string::npos && text.find("://") == std::string::npos) {
    return text.empty() ? Address{} : Address{{"dbname", text}};
  }
  return parse_options(text);
}

std::optional<Address> parse_options(const std::string& text) {
  return take_options(PQconninfoParse(text.c_str(), nullptr));
}

Address options_of(pg_conn* connection) {
  std::optional<Address> options = take_options(PQconninfo(connection));
  if (!options) throw std::bad_alloc();
  return *std::move(options);
}

}  // namespace cleave::pq
