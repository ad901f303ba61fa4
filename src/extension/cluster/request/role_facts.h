#pragma once

// What decides the rights of a role, read alike on a coordinator and on a worker.

#include "extension/cluster/node/protocol.h"

namespace cleave::extension::remote {

struct RoleFacts {
  bool predefined = false;
  bool superuser = false;
  bool can_log_in = false;
  bool creates_roles = false;
  bool replicates = false;
  bool bypasses_row_security = false;
  bool inherits = true;
  // The current one, which makes it the member of pg_database_owner.
  bool owns_database = false;
  // The same for all roles: that owner is no superuser, and can log in.
  bool database_has_keeper = false;
  // Those of which it is a direct member, and whose privileges it inherits.
  std::set<std::string> groups;
};

using RolesByName = std::map<std::string, RoleFacts>;

// Those of the roles that exist on this server, and all from which they inherit.
RolesByName roles_with_groups(const std::vector<std::string>& names);

void put(std::string& out, const RolesByName& roles);
RolesByName get_roles(ByteReader& in);

}  // namespace cleave::extension::remote
