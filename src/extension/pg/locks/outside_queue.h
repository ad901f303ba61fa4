#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace cleave::extension {

// Locks the relations without keeping other sessions queued behind the request for more than a
// moment. While a long transaction is in the way, it waits for that outside the queue.
void lock_politely(const std::vector<Oid>& relations, LOCKMODE lock);

}  // namespace cleave::extension
