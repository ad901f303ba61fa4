#pragma once

#include "pq/connection.h"
#include "sync/config/properties.h"

namespace cleave::sync {

// Reads a JDBC URL or a libpq URI. Warns of parameters that only Java's driver has a use for.
pq::Address parse_target_url(const Property& url);

}  // namespace cleave::sync
