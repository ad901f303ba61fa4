#pragma once

#include "core/base/sql.h"
#include "extension/pg/guard.h"

extern "C" {
#include "catalog/pg_class.h"
}

namespace cleave::extension {

bool relation_exists(Oid relation);

// These throw when the relation does not exist.
FormData_pg_class describe(Oid relation);
QualifiedName qualified_name(Oid relation);
std::string relation_name(Oid relation);
// The constant by which any server finds its relation of that name, as a regclass.
Text regclass_text(Oid relation);

Oid relation_owner(Oid relation);
std::string role_name(Oid role);

}  // namespace cleave::extension
