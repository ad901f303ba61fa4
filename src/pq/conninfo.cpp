#include "pq/conninfo.h"

#include <libpq-fe.h>

namespace cleave::pq {

std::optional<Address> parse_conninfo(const std::string& text) {
  if (text.find('=') == std::string::npos && text.find("://") == std::string::npos) {
    return text.empty() ? Address{} : Address{{"dbname", text}};
  }
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(text.c_str(), nullptr), PQconninfoFree);
  if (!options) return std::nullopt;
  Address address;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) address[option->keyword] = option->val;
  }
  return address;
}

}  // namespace cleave::pq
