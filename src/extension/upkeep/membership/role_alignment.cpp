#include "extension/upkeep/membership/role_alignment.h"

#include <array>

#include "extension/cluster/mirror/object.h"
#include "extension/cluster/request/role_changes.h"
#include "extension/pg/system_row.h"
#include "extension/pg/version.h"
#include "extension/upkeep/membership/worker_database.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

using Aspect = RoleChange::Aspect;
using Role = RoleSnapshot::Role;
using Groups = RoleSnapshot::Groups;

constexpr std::array<std::string_view, 6> kAspectNames{"membership", "superuser", "inherit",
                                                       "bypassrls",  "origin",    "existence"};

Role role_in(const FormData_pg_authid& form) {
  return {NameStr(form.rolname), form.rolsuper, form.rolinherit, form.rolbypassrls};
}

std::optional<Role> find_role(Oid id) {
  HeapTuple row = pg_call([&] { return SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(id)); });
  if (row == nullptr) return std::nullopt;
  return role_in(*reinterpret_cast<Form_pg_authid>(GETSTRUCT(row)));
}

// A grant with neither option only lets the member administer the group.
void add_grant(Groups& groups, const FormData_pg_auth_members& grant) {
  if (!lets_inherit(grant) && !lets_set_role(grant)) return;
  groups[grant.roleid].first |= lets_inherit(grant);
  groups[grant.roleid].second |= lets_set_role(grant);
}

Groups groups_of(Oid member) {
  Groups groups;
  for (const SystemRow& row : SystemRow::matching(AuthMemRelationId, InvalidOid,
                                                  {{Anum_pg_auth_members_member, member}})) {
    add_grant(groups, row.as<FormData_pg_auth_members>());
  }
  return groups;
}

Sql exists(const std::string& role, const Sql& condition = sql("true")) {
  return sql("EXISTS (SELECT FROM pg_roles WHERE rolname = {} AND {})", Text{role}, condition);
}

Sql when(const Sql& condition, const Sql& steps) {
  return sql("IF {} THEN {} END IF;", condition, steps);
}

// With the groups of that group, which a worker that gets it only now lacks too.
Sql granting(const std::string& member, Oid id, RoleSnapshot::Membership membership,
             std::set<Oid>& made) {
  const std::optional<Role> group = find_role(id);
  // Other predefined roles give rights over the worker itself, or to write behind the coordinator.
  const bool is_predefined = id < FirstNormalObjectId;
  if (!group || (is_predefined && id != ROLE_PG_READ_ALL_DATA)) return {};
  const Identifier name{group->name};
  std::vector<Sql> steps;
  if (!is_predefined && made.insert(id).second) {
    steps.push_back(
        when(sql("NOT {}", exists(group->name)),
             sql("BEGIN {}; EXCEPTION WHEN duplicate_object OR unique_violation THEN END;",
                 remote::role_creation(name, group->inherits))));
    for (const auto& [next, options] : groups_of(id)) {
      steps.push_back(granting(group->name, next, options, made));
    }
  }
  steps.push_back(when(
      is_predefined ? exists(member, sql("NOT rolcanlogin"))
                    : exists(group->name, sql("NOT (rolsuper OR rolcreaterole OR rolreplication)")),
      sql("{};", remote::role_grant(name, {member}, membership.first, membership.second))));
  return Sql::join(steps, " ");
}

Sql aligning_membership(const RoleChange& change, Oid member) {
  const Groups groups = groups_of(member);
  const auto held = groups.find(pg_call(get_role_oid, change.group.c_str(), /*missing_ok=*/true));
  if (held != groups.end()) {
    std::set<Oid> made;
    return when(exists(change.role), granting(change.role, held->first, held->second, made));
  }
  return when(exists(change.role, sql("oid IN (SELECT member FROM pg_auth_members"
                                      " JOIN pg_roles g ON g.oid = roleid WHERE g.rolname = {})",
                                      Text{change.group})),
              sql("REVOKE {} FROM {};", Identifier{change.group}, Identifier{change.role}));
}

// A role that the worker made, has given a login, or uses for anything of its own, stays.
Sql dropping(const std::string& role) {
  const Sql is_ours = sql(R"(shobj_description(oid, 'pg_authid') = {} AND NOT rolcanlogin
      AND NOT EXISTS (SELECT FROM pg_shdepend
                      WHERE (refclassid, refobjid) = ('pg_authid'::regclass, pg_roles.oid)
                        AND (classid, deptype) <> ('pg_namespace'::regclass, 'a')))",
                          remote::role_mark());
  return when(exists(role, is_ours),
              sql(R"(BEGIN DROP ROLE {}; EXCEPTION WHEN dependent_objects_still_exist THEN
                         EXECUTE (SELECT format('ALTER ROLE %I RENAME TO cleave_dropped_%s', rolname, oid)
                                  FROM pg_roles WHERE rolname = {});
                     END;)",
                  Identifier{role}, Text{role}));
}

Sql aligning(const RoleChange& change, Oid id) {
  if (change.aspect == Aspect::membership) return aligning_membership(change, id);
  const std::optional<Role> role = find_role(id);
  if (!role) return change.aspect == Aspect::existence ? dropping(change.role) : Sql{};
  const auto alter = [&](const Sql& condition, const Sql& attribute) {
    return when(exists(change.role, condition),
                sql("ALTER ROLE {} {};", Identifier{change.role}, attribute));
  };
  switch (change.aspect) {
    case Aspect::superuser:
      if (role->superuser) return {};
      return alter(sql("rolsuper AND oid >= 16384 AND rolname <> session_user"),
                   sql("NOSUPERUSER"));
    case Aspect::inherit:
      return role->inherits ? alter(sql("NOT rolinherit"), sql("INHERIT"))
                            : alter(sql("rolinherit"), sql("NOINHERIT"));
    case Aspect::bypass_rls:
      return role->bypasses_rls
                 ? alter(sql("NOT rolbypassrls AND NOT rolcanlogin"), sql("BYPASSRLS"))
                 : alter(sql("rolbypassrls"), sql("NOBYPASSRLS"));
    case Aspect::origin:
      return when(exists(change.role, sql("shobj_description(oid, 'pg_authid') IS NULL")),
                  sql("COMMENT ON ROLE {} IS {};", Identifier{change.role}, remote::role_mark()));
    default:
      return {};
  }
}

}  // namespace

Sql RoleChange::statement() const {
  const Oid id = pg_call(get_role_oid, role.c_str(), /*missing_ok=*/true);
  if (id != InvalidOid) take_turn_on({AuthIdRelationId, id});
  return remote::do_block(aligning(*this, id));
}

std::vector<std::string> RoleChange::fields() const {
  return {std::string{kAspectNames.at(static_cast<std::size_t>(aspect))}, role, group};
}

RoleChange RoleChange::from(const std::vector<std::string>& fields) {
  return {static_cast<Aspect>(std::ranges::find(kAspectNames, fields.at(0)) - kAspectNames.begin()),
          fields.at(1), fields.at(2)};
}

RoleSnapshot::RoleSnapshot() {
  const Arena arena;
  const AllocateIn in_arena(arena);
  for (const SystemRow& row : SystemRow::matching(AuthIdRelationId, InvalidOid, {})) {
    roles_[row.as<FormData_pg_authid>().oid] = role_in(row.as<FormData_pg_authid>());
  }
  for (const SystemRow& row : SystemRow::matching(AuthMemRelationId, InvalidOid, {})) {
    const auto& grant = row.as<FormData_pg_auth_members>();
    add_grant(groups_[grant.member], grant);
  }
}

std::vector<RoleChange> RoleSnapshot::changes_since(const RoleSnapshot& before) const {
  const auto groups_in = [](const RoleSnapshot& snapshot, Oid member) {
    const auto found = snapshot.groups_.find(member);
    return found != snapshot.groups_.end() ? found->second : Groups{};
  };
  std::map<Oid, Role> known = roles_;
  known.insert(before.roles_.begin(), before.roles_.end());
  std::vector<RoleChange> changes;
  for (const auto& [id, old] : before.roles_) {
    const Role& role = known.at(id);
    Groups differing;
    std::ranges::set_symmetric_difference(groups_in(before, id), groups_in(*this, id),
                                          std::inserter(differing, differing.end()));
    for (const auto& [group, options] : differing) {
      if (!known.contains(group)) continue;
      changes.push_back({Aspect::membership, role.name, known.at(group).name});
    }
    if (old.superuser && !role.superuser) changes.push_back({Aspect::superuser, role.name});
    if (old.inherits != role.inherits) changes.push_back({Aspect::inherit, role.name});
    if (old.bypasses_rls != role.bypasses_rls) changes.push_back({Aspect::bypass_rls, role.name});
    if (!roles_.contains(id)) changes.push_back({Aspect::existence, role.name});
  }
  std::ranges::stable_sort(changes, {}, &RoleChange::aspect);
  return changes;
}

Sql role_renaming(const std::string& from, const std::string& to) {
  return remote::do_block(
      when(exists(from),
           sql(R"(
      IF session_user = {} THEN
          RAISE 'cannot rename role "%", which the coordinator logs in as', session_user
          USING ERRCODE = '0A000', HINT = 'First name another superuser in cleave.node_conninfo.';
      END IF;
      IF {} THEN
          RAISE 'permission denied to rename role "%"', {}
          USING ERRCODE = '42501', DETAIL = 'It is a superuser there, or has REPLICATION.';
      END IF;
      {}
      IF {} THEN
          RAISE 'role "%" already exists', {}
          USING ERRCODE = '42710', HINT = 'Drop or rename it on the worker, or choose another name.';
      END IF;
      ALTER ROLE {} RENAME TO {};)",
               Text{from},
               exists(from, sql("(rolsuper OR rolreplication) AND NOT {}", pg_call(superuser))),
               Text{from}, dropping(to), exists(to), Text{to}, Identifier{from}, Identifier{to})));
}

Sql roles_set_aside_query() {
  return sql(
      "SELECT rolname FROM pg_roles"
      " WHERE rolname = 'cleave_dropped_' || oid AND shobj_description(oid, 'pg_authid') = {}",
      remote::role_mark());
}

void drop_roles_set_aside(const WorkerDatabase& worker, Session& lobby) {
  for (const std::string& role : lobby.values<std::string>(roles_set_aside_query())) {
    for (const std::string& name : lobby.values<std::string>(
             sql("SELECT DISTINCT datname FROM pg_shdepend JOIN pg_database d ON d.oid = dbid"
                 " WHERE (refclassid, refobjid) = ('pg_authid'::regclass, {}::regrole)",
                 Text{role}))) {
      pq::Connection database = connect_to_server(worker, name);
      for (const std::string& schema : database.values<std::string>(
               sql("SELECT DISTINCT nspname FROM pg_namespace, aclexplode(nspacl)"
                   " WHERE grantee = {}::regrole",
                   Text{role}))) {
        database.execute(
            sql("REVOKE ALL ON SCHEMA {} FROM {} CASCADE", Identifier{schema}, Identifier{role}));
      }
    }
    lobby.execute(sql("DROP ROLE IF EXISTS {}", Identifier{role}));
  }
}

}  // namespace cleave::extension
