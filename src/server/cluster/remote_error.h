#pragma once

#include "server/cluster/nodes.h"

struct pg_result;

namespace cleave::server {

// Throws a worker's error as this server's own: with its SQLSTATE, texts and object names.
[[noreturn]] void raise_remote_error(const ClusterNode& node, const pg_result* result);

}  // namespace cleave::server
