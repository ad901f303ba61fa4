#pragma once

// What this server still has to do on a worker's, kept with the server's notes until it is done.
// A background process repeats each errand until it succeeds, so each must be safe to run again.

#include "extension/pg/process/registry.h"
#include "extension/upkeep/membership/worker_database.h"

namespace cleave::extension {

struct Errand {
  // In the order in which they are run.
  enum class Task : std::uint8_t { commit, roll_back, drop_copy, drop_database, align_role };

  // Gives it a new id.
  Errand(Task what, WorkerDatabase where, std::vector<std::string> with = {});

  Task task;
  WorkerDatabase worker;
  // Those of a RoleChange.
  std::vector<std::string> arguments;
  std::string id;
  // In seconds since 1970.
  std::int64_t since;

  // The prepared transaction or the database that it is about, and the session that makes that.
  std::string transaction() const { return "cleave:" + id; }
  std::string copy() const { return "cleave_copy_" + id; }
  std::string application() const { return fmt::format("{} {}", kErrandApplication, id); }
};

// It is run if the current transaction commits.
void leave_errand(const Errand& errand);
// It is run once the current transaction has ended in any way, unless that withdraws it and
// commits.
void leave_errand_ahead(const Errand& errand);
void withdraw_errand(const Errand& errand);

// Those of transactions that have ended, and those that the current one has left.
std::vector<Errand> errands_at(const ClusterNode& server);

// Completes what earlier transactions have left of commits and databases there.
void catch_up_with(const ClusterNode& server);
// Only the commits, and on a server that may have moved.
void complete_commits_at(const ClusterNode& before, const ClusterNode& now);
void redirect_errands(const ClusterNode& before, const ClusterNode& now);
// Runs one ahead of the background process.
void run_errand(const Errand& errand);

// For PREPARE TRANSACTION, after which nobody would hear of the commit.
Error cannot_prepare();

// The steps of a transaction's end.
void refuse_prepare_with_errands();
void wake_errands();

// For the launcher, which keeps the background process running as it does a database's maintenance.
inline constexpr JobKey kErrands{DatabaseId{}, kMaintenance};
void resume_errands();
void start_errands();

}  // namespace cleave::extension
