#pragma once

// A job's sessions work within the limits that its caller had from SET, its role or its client.

#include "core/base/ids.h"
#include "core/pq/connection.h"

namespace cleave::extension {

// As a connection's options. They are numbers, so nothing in them needs quoting.
std::string limits_of_caller();
void store_limits(JobId job, const std::string& limits);
// Needs a transaction.
pq::Address within_limits(JobId job, pq::Address address);

}  // namespace cleave::extension
