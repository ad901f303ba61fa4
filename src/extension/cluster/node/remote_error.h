#pragma once

#include "extension/cluster/node/nodes.h"

struct pg_result;

namespace cleave::extension {

// Throws a worker's error as this server's own: with its SQLSTATE, texts and object names.
[[noreturn]] void raise_remote_error(const ClusterNode& node, const pg_result* result);

// How often a worker has lacked an object, such as a role, that this session took it to have.
std::uint64_t undefined_objects_on_workers();

// For a standby of the coordinator that finds a worker's table other than it knows it.
Error standby_is_behind(std::string_view finding);

}  // namespace cleave::extension
