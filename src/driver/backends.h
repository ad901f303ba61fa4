#pragma once

// The server processes that work for a job, and those that stand in its way.

#include <optional>
#include <string>
#include <vector>

#include "core/base/session.h"
#include "core/pq/waiter.h"

namespace cleave::driver {

// Returns once none is left, so that nothing an earlier attempt started can still commit.
void end_backends(Session& home, JobId job, pq::Waiter& waiter);

// Who holds the locks that the job's backends wait for, if they wait.
std::optional<std::string> describe_lock_waits(Session& home, JobId job);

// The transactions that hold a lock on a relation at one moment.
class LockHolders {
 public:
  LockHolders(Session& home, RelationId relation);

  // Those that have not ended since; empty when all have.
  std::optional<std::string> describe_remaining() const;

 private:
  Session* home_;
  Sql locks_;
  std::vector<Text> transactions_;
};

}  // namespace cleave::driver
