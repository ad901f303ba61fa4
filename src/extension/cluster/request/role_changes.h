#pragma once

// How a worker's roles must change to give a caller the rights that it has on the coordinator.

#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/role_facts.h"

namespace cleave::extension::remote {

// `here` has the caller and its groups. A role that can log in on the worker is its
// administrator's, and changes only in its membership of the coordinator's ordinary groups.
std::vector<Sql> role_changes(const RolesByName& here, const RolesByName& there);

// Throws if the worker's role of that name can do what the coordinator's cannot.
void require_no_more_rights(const std::string& caller, const RolesByName& here,
                            const RolesByName& there, const ClusterNode& node);

}  // namespace cleave::extension::remote
