#pragma once

#include "base/sql.h"
#include "server/bridge/guard.h"

namespace cleave::server {

// Both throw when the relation does not exist.
QualifiedName qualified_name(Oid relation);
std::string relation_name(Oid relation);

Oid relation_owner(Oid relation);
std::string role_name(Oid role);

}  // namespace cleave::server
