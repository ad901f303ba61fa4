#pragma once

// How a worker's roles must change to give a caller the rights that it has on the coordinator.

#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/role_facts.h"

namespace cleave::extension::remote {

// The comment on the roles that cleave makes on a worker.
Text role_mark();

// The statements by which a worker gets a role or a membership, for whatever reason.
Sql role_creation(const Identifier& role, bool inherits);
Sql role_grant(const Identifier& group, const Identifier& member, bool inherits, bool may_set);

// Runs steps of PL/pgSQL.
Sql do_block(const Sql& steps);

// `here` has the caller and its groups. A role that can log in on the worker is its
// administrator's, and changes only in its membership of the coordinator's ordinary groups.
std::vector<Sql> role_changes(const RolesByName& here, const RolesByName& there);

// Throws if the worker's role of that name can do what the coordinator's cannot.
void require_no_more_rights(const std::string& caller, const RolesByName& here,
                            const RolesByName& there, const ClusterNode& node);

}  // namespace cleave::extension::remote
