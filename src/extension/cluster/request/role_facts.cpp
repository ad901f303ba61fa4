#include "extension/cluster/request/role_facts.h"

#include <array>

#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "utils/catcache.h"
#include "utils/syscache.h"
}

namespace cleave::extension::remote {
namespace {

constexpr std::array kRoleFlags{
    &RoleFacts::predefined,    &RoleFacts::superuser,     &RoleFacts::can_log_in,
    &RoleFacts::creates_roles, &RoleFacts::replicates,    &RoleFacts::bypasses_row_security,
    &RoleFacts::inherits,      &RoleFacts::owns_database, &RoleFacts::database_has_keeper};

bool passes_privileges(const FormData_pg_auth_members& membership,
                       const FormData_pg_authid& member) {
  return kMembershipsHaveOptions ? lets_inherit(membership) : member.rolinherit;
}

// May raise a server error.
List* inherited_groups(const FormData_pg_authid* member) {
  List* groups = NIL;
  CatCList* rows = SearchSysCacheList1(AUTHMEMMEMROLE, ObjectIdGetDatum(member->oid));
  for (int at = 0; at < rows->n_members; ++at) {
    const auto* row = reinterpret_cast<Form_pg_auth_members>(GETSTRUCT(&rows->members[at]->tuple));
    if (!passes_privileges(*row, *member)) continue;
    if (char* name = GetUserNameFromId(row->roleid, /*noerr=*/true)) groups = lappend(groups, name);
  }
  ReleaseSysCacheList(rows);
  return groups;
}

// May raise a server error.
const FormData_pg_authid* database_owner() {
  HeapTuple row = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
  const Oid owner = reinterpret_cast<Form_pg_database>(GETSTRUCT(row))->datdba;
  row = SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(owner));
  return row != nullptr ? reinterpret_cast<Form_pg_authid>(GETSTRUCT(row)) : nullptr;
}

}  // namespace

// Through the caches: no query can run while a parallel plan does.
RolesByName roles_with_groups(const std::vector<std::string>& names) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  const FormData_pg_authid* owner = pg_call(database_owner);
  RolesByName roles;
  for (std::vector<std::string> due = names; !due.empty();) {
    const std::string name = std::move(due.back());
    due.pop_back();
    if (roles.contains(name)) continue;
    HeapTuple row =
        pg_call([&] { return SearchSysCacheCopy1(AUTHNAME, CStringGetDatum(name.c_str())); });
    if (row == nullptr) continue;
    const auto* role = reinterpret_cast<Form_pg_authid>(GETSTRUCT(row));
    RoleFacts& facts = roles[name];
    facts = {.predefined = role->oid < FirstNormalObjectId && role->oid != BOOTSTRAP_SUPERUSERID,
             .superuser = role->rolsuper,
             .can_log_in = role->rolcanlogin,
             .creates_roles = role->rolcreaterole,
             .replicates = role->rolreplication,
             .bypasses_row_security = role->rolbypassrls,
             .inherits = role->rolinherit,
             .owns_database = owner != nullptr && owner->oid == role->oid,
             .database_has_keeper = owner != nullptr && owner->rolcanlogin && !owner->rolsuper,
             .groups = {}};
    for (const char* group : nodes_of<char>(pg_call(inherited_groups, role))) {
      facts.groups.insert(due.emplace_back(group));
    }
  }
  return roles;
}

void put(std::string& out, const RolesByName& roles) {
  for (const auto& [name, facts] : roles) {
    put(out, name);
    for (const auto flag : kRoleFlags) put(out, facts.*flag);
    put<std::uint32_t>(out, facts.groups.size());
    for (const std::string& group : facts.groups) put(out, group);
  }
}

RolesByName get_roles(ByteReader& in) {
  RolesByName roles;
  while (!in.done()) {
    RoleFacts& facts = roles[std::string{in.text()}];
    for (const auto flag : kRoleFlags) facts.*flag = get<bool>(in);
    for (auto left = get<std::uint32_t>(in); left > 0; --left) facts.groups.emplace(in.text());
  }
  return roles;
}

}  // namespace cleave::extension::remote
