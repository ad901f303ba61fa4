#pragma once

// Taking locks without making the application queue behind them.

#include "core/base/clock.h"
#include "extension/pg/guard.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace cleave::extension {

struct NeededLock {
  Oid relation;
  int mode;
};

// Takes all the locks within the timeout, or none and returns the relation that was in use.
// It never waits in a way that could make another transaction the victim of a deadlock.
std::optional<Oid> lock_or_give_up(const std::vector<NeededLock>& locks, Milliseconds timeout);

// Keeps other sessions queued behind the request for no more than a moment. While a long
// transaction is in the way, it waits for that outside the queue.
void lock_outside_queue(const std::vector<Oid>& relations, LOCKMODE mode);

}  // namespace cleave::extension
