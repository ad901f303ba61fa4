#pragma once

#include "core/pq/connection.h"
#include "tools/status/status.h"

namespace cleave::status {

// Connects, reads the public views and disconnects. Every wait has a limit. Trouble with a worker
// or a user's table leaves sizes unknown; only trouble with the coordinator is an Error.
Status read_status(const pq::Address& address, pq::Waiter& waiter);

}  // namespace cleave::status
