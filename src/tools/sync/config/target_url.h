#pragma once

#include "core/pq/connection.h"
#include "tools/properties/properties.h"

namespace cleave::sync {

using properties::Location;
using properties::Property;

// Reads a JDBC URL or a libpq URI. Warns of parameters that only Java's driver has a use for.
pq::Address parse_target_url(const Property& url);

}  // namespace cleave::sync
