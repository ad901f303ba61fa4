#pragma once

// How this server reaches a database on a worker, from any database of its own or from none.

#include "extension/cluster/node/identity.h"
#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

// Call while the library is preloaded.
void define_address_settings();

// As a superuser, and with fixed formats. It may hold a password: never show it. With a cluster,
// the server admits the connection only if it follows this one as that cluster's coordinator.
pq::Address address_of(const ClusterNode& server, const std::string& database,
                       const std::optional<Identity>& expected, const std::string& cluster = {});

}  // namespace cleave::extension
