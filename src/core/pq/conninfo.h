#pragma once

#include <optional>
#include <string>

#include "core/pq/connection.h"

namespace cleave::pq {

// Reads what psql takes as a database: a libpq string, a URI or a name. Empty when it is malformed;
// libpq's own message is not passed on, because it quotes the text with any password in it.
std::optional<Address> parse_conninfo(const std::string& text);
// The same, but a bare name is malformed.
std::optional<Address> parse_options(const std::string& text);

// With what libpq has added from the environment and from a service file.
Address options_of(pg_conn* connection);

}  // namespace cleave::pq
