#pragma once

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
std::optional<Oid> lock_politely(const std::vector<NeededLock>& locks, Milliseconds timeout);

}  // namespace cleave::extension
