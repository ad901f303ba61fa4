#pragma once

// The statements that make a worker's roles follow the coordinator's. Each is safe on a worker that
// lacks the role. None gives a role a login, a password or a right over the worker's server.

#include "extension/upkeep/membership/worker_database.h"

namespace cleave::extension {

// One thing about a role that may differ on a worker.
struct RoleChange {
  enum class Aspect : std::uint8_t {
    membership,
    superuser,
    inherit,
    bypass_rls,
    origin,
    existence
  };

  Aspect aspect;
  std::string role;
  // For a membership.
  std::string group{};

  // Makes it there as it is here now. Nobody else changes the role until the transaction ends.
  Sql statement() const;

  std::vector<std::string> fields() const;
  static RoleChange from(const std::vector<std::string>& fields);
};

// This server's roles at one moment, read with no SQL.
class RoleSnapshot {
 public:
  RoleSnapshot();

  // Leaves out what only concerns new roles, which no worker has.
  std::vector<RoleChange> changes_since(const RoleSnapshot& before) const;

  struct Role {
    std::string name;
    bool superuser;
    bool inherits;
    bool bypasses_rls;
  };
  // Whether the member inherits the group's rights, and whether it may SET ROLE to it.
  using Membership = std::pair<bool, bool>;
  using Groups = std::map<Oid, Membership>;

 private:
  std::map<Oid, Role> roles_;
  std::map<Oid, Groups> groups_;
};

Sql role_renaming(const std::string& from, const std::string& to);

// Grants on schemas stay on a worker, and only a session in their database can revoke them. So a
// dropped role that has some is given another name, and is dropped later.
Sql roles_set_aside_query();
void drop_roles_set_aside(const WorkerDatabase& worker, Session& lobby);

}  // namespace cleave::extension
