#pragma once

#include "core/pq/connection.h"

namespace cleave::pq {

// Asks the server to cancel what the connection is running. Returns whether the server has taken
// the request by the deadline. If not, it may still do so, and would then hit a later statement.
bool cancel(const Connection& connection, Deadline deadline);

}  // namespace cleave::pq
