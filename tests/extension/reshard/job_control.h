#pragma once

// Steps through a job by the functions that users call.

#include <string>

#include "core/base/session.h"

namespace cleave::test {

// The call of a job function, still open to the arguments that all of them share.
struct Reshape {
  Sql function;
  Sql arguments;

  Sql call() const;
  // Returns at once.
  Sql call_in_background() const;
  // Returns at once, and the job stops in `ready`.
  Sql call_with_manual_cutover() const;
};

// Tables are named as SQL spells them.
Reshape distribute(const std::string& table, const std::string& column, int shard_count);
Reshape distribute_with(const std::string& table, const std::string& column,
                        const std::string& colocate_with);
Reshape split(ShardId shard);
Reshape split_first_shard(const std::string& table);
// Into one part on each of nodes 1 and 2.
Reshape split_first_shard_across(const std::string& table);
Reshape move_first_shard(const std::string& table, int node);
Reshape merge_all_shards(const std::string& table);
Reshape change_shard_count(const std::string& table, int shard_count);
Reshape undistribute(const std::string& table);

// Each of these throws the job's error.
void run(Session& session, const Reshape& reshape);
JobId run_until_ready(Session& session, const Reshape& reshape);
void cut_over(Session& session, JobId job);
// Returns the state in which the job has ended, or "ready".
std::string wait_for(Session& session, JobId job);

std::string state_of(Session& session, JobId job);
void wait_for_state(Session& session, JobId job, const std::string& state);

// Every "modulus/remainder" of the table, in order; empty for a plain table.
std::string layout_of(Session& session, const std::string& table);

}  // namespace cleave::test
