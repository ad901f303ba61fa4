#include "extension/pg/names.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {

FormData_pg_class describe(Oid relation) {
  HeapTuple row = pg_call(SearchSysCache1, RELOID, ObjectIdGetDatum(relation));
  if (row == nullptr) {
    throw Error(sqlstate::kUndefinedTable, "relation with OID {} does not exist", relation);
  }
  FormData_pg_class description{};
  memcpy(&description, GETSTRUCT(row), CLASS_TUPLE_SIZE);
  pg_call(ReleaseSysCache, row);
  return description;
}

bool relation_exists(Oid relation) { return pg_call(get_rel_relkind, relation) != '\0'; }

QualifiedName qualified_name(Oid relation) {
  const FormData_pg_class description = describe(relation);
  return {pg_call(get_namespace_name, description.relnamespace), NameStr(description.relname)};
}

std::string relation_name(Oid relation) {
  const FormData_pg_class description = describe(relation);
  return NameStr(description.relname);
}

Text regclass_text(Oid relation) { return {to_sql(qualified_name(relation)).text()}; }

Oid relation_owner(Oid relation) { return describe(relation).relowner; }

std::string role_name(Oid role) { return pg_call(GetUserNameFromId, role, false); }

}  // namespace cleave::extension
