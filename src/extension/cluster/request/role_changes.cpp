#include "extension/cluster/request/role_changes.h"
#include "extension/pg/version.h"

extern "C" {
#include "utils/acl.h"
}

namespace cleave::extension::remote {
namespace {

// Of the predefined roles, the one that decides what errors show. The others give rights over the
// worker itself, or to write behind the coordinator's back.
constexpr std::string_view kReader = "pg_read_all_data";

// A role that the worker lacks is described as it will be created.
const RoleFacts& facts_in(const RolesByName& roles, const std::string& name) {
  static const RoleFacts plain;
  const auto found = roles.find(name);
  return found != roles.end() ? found->second : plain;
}

bool is_ordinary(const RoleFacts& role) {
  return !role.predefined && !role.superuser && !role.creates_roles && !role.replicates;
}

class RoleComparison {
 public:
  RoleComparison(const RolesByName& here, const RolesByName& there) : here_(here), there_(there) {}

  std::vector<Sql> statements() && {
    for (const auto& [name, ours] : here_) {
      const RoleFacts& theirs = facts_in(there_, name);
      if (ours.predefined || theirs.superuser) continue;
      if (!there_.contains(name)) {
        first_.push_back(role_creation({name}, /*inherits=*/true));
      }
      if (!theirs.can_log_in) compare_attributes({name}, ours, theirs);
      compare_groups({name}, ours, theirs);
      if (!theirs.can_log_in) compare_ownership(name, ours, theirs);
    }
    first_.insert(first_.end(), grants_.begin(), grants_.end());
    return std::move(first_);
  }

 private:
  void compare_attributes(const Identifier& role, const RoleFacts& ours, const RoleFacts& theirs) {
    if (ours.bypasses_row_security != theirs.bypasses_row_security) {
      first_.push_back(sql("ALTER ROLE {} {}", role,
                           ours.bypasses_row_security ? sql("BYPASSRLS") : sql("NOBYPASSRLS")));
    }
    if (!kMembershipsHaveOptions && ours.inherits != theirs.inherits) {
      first_.push_back(
          sql("ALTER ROLE {} {}", role, ours.inherits ? sql("INHERIT") : sql("NOINHERIT")));
    }
  }

  // Nothing else gives what is granted to pg_database_owner. A database is never taken from an
  // ordinary role that can log in, and a role that is yet to be made does not tell of one.
  void compare_ownership(const std::string& role, const RoleFacts& ours, const RoleFacts& theirs) {
    if (ours.owns_database == theirs.owns_database || !there_.contains(role) ||
        theirs.database_has_keeper) {
      return;
    }
    first_.push_back(sql("EXECUTE format('ALTER DATABASE %I OWNER TO %I', current_database(), {})",
                         ours.owns_database ? to_sql(Text{role}) : sql("session_user")));
  }

  void compare_groups(const Identifier& role, const RoleFacts& ours, const RoleFacts& theirs) {
    for (const std::string& group : theirs.groups) {
      // A group that the coordinator does not know is the worker's own business.
      if (ours.groups.contains(group) || !is_kept_alike(group, theirs) ||
          pg_call(get_role_oid, group.c_str(), /*missing_ok=*/true) == InvalidOid) {
        continue;
      }
      first_.push_back(sql("REVOKE {} FROM {}", Identifier{group}, role));
    }
    for (const std::string& group : ours.groups) {
      if (theirs.groups.contains(group) || !is_kept_alike(group, theirs) ||
          (facts_in(there_, group).superuser && !facts_in(here_, group).superuser)) {
        continue;
      }
      grants_.push_back(role_grant({group}, role, /*inherits=*/true, /*may_set=*/false));
    }
  }

  bool is_kept_alike(const std::string& group, const RoleFacts& member) const {
    const RoleFacts& facts = facts_in(there_, group);
    return is_ordinary(facts) || (!member.can_log_in && (!facts.predefined || group == kReader));
  }

  const RolesByName& here_;
  const RolesByName& there_;
  std::vector<Sql> first_;
  // These need their roles, and could make a loop with a membership that is yet to be revoked.
  std::vector<Sql> grants_;
};

std::optional<std::string> extra_right(const std::string& caller, const RolesByName& here,
                                       const RolesByName& there) {
  const RoleFacts& ours = facts_in(here, caller);
  const RoleFacts& theirs = facts_in(there, caller);
  if (theirs.superuser) return "is a superuser";
  if (theirs.replicates && !ours.replicates) return "has REPLICATION";
  if (theirs.bypasses_row_security && !ours.bypasses_row_security) return "has BYPASSRLS";
  std::set<std::string> seen;
  for (std::vector<std::string> due{caller}; !due.empty();) {
    const RoleFacts& member = facts_in(there, due.back());
    due.pop_back();
    for (const std::string& group : member.groups) {
      const RoleFacts& facts = facts_in(there, group);
      if ((facts.predefined && !here.contains(group)) ||
          (facts.superuser && !facts_in(here, group).superuser)) {
        return fmt::format("has the privileges of \"{}\"", group);
      }
      if (seen.insert(group).second) due.push_back(group);
    }
  }
  return std::nullopt;
}

}  // namespace

Text role_mark() { return {"created by cleave"}; }

Sql role_creation(const Identifier& role, bool inherits) {
  return sql("CREATE ROLE {} NOLOGIN {}; COMMENT ON ROLE {} IS {}", role,
             inherits ? sql("INHERIT") : sql("NOINHERIT"), role, role_mark());
}

Sql role_grant(const Identifier& group, const Identifier& member, bool inherits, bool may_set) {
  return sql("GRANT {} TO {} {}", group, member,
             kMembershipsHaveOptions ? sql("WITH INHERIT {}, SET {}", inherits, may_set) : Sql{});
}

Sql do_block(const Sql& steps) { return sql("DO {}", Text{sql("BEGIN {} END", steps).text()}); }

std::vector<Sql> role_changes(const RolesByName& here, const RolesByName& there) {
  return RoleComparison(here, there).statements();
}

void require_no_more_rights(const std::string& caller, const RolesByName& here,
                            const RolesByName& there, const ClusterNode& node) {
  const std::optional<std::string> right = extra_right(caller, here, there);
  if (!right) return;
  throw Error(sqlstate::kInsufficientPrivilege, "cannot act as role \"{}\" on {}", caller,
              node.title())
      .with_detail("The role of that name {} only there.", *right)
      .with_hint("Give it the same rights on both servers, or drop or rename it on the node.");
}

}  // namespace cleave::extension::remote
