#pragma once

#include <optional>
#include <string>

#include "pq/connection.h"

namespace cleave::pq {

// Reads what psql takes as a database: a libpq string, a URI or a name. Empty when it is malformed;
// libpq's own message is not passed on, because it quotes the text with any password in it.
std::optional<Address> parse_conninfo(const std::string& text);

}  // namespace cleave::pq
