#pragma once

// A job's part on workers. Each worker that has a source or a target gets the plan's share for it,
// under the same job id, and runs the same steps on that. On a worker these functions do nothing.

#include "extension/cluster/request/command.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Gives the workers the tables' shells and their shares of the plan.
void share_plan(JobId job, const Plan& plan);

// Runs a statement on the plan's workers, beside what this node does until finish().
class OnWorkers {
 public:
  OnWorkers(const Plan& plan, const Sql& statement, Access access = Access::write);

  // Each worker's first value.
  std::vector<Row::Field> finish();

 private:
  std::vector<Reply> replies_;
};

// On a worker: drops the shells that have no shards left.
void drop_empty_shells(const Plan& plan);

}  // namespace cleave::extension
