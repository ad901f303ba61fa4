// cleave.create_restore_point(). A server is recovered as a whole, so the point covers every
// cluster that this one coordinates.
//
// The coordinator's point comes first, and the commit gate stays closed until the workers have
// theirs. So no worker's point has the effect of a later commit here. And whatever is prepared at a
// worker's point has its commit record at the coordinator's if it was decided: the resolver deletes
// a record only after the worker has committed.

#include "extension/cluster/node/directory.h"
#include "extension/cluster/node/following.h"
#include "extension/cluster/node/seat.h"
#include "extension/cluster/transaction/commit_gate.h"
#include "extension/pg/function.h"
#include "extension/pg/process/background.h"
#include "extension/upkeep/membership/databases.h"

extern "C" {
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "storage/lock.h"
#include "utils/pg_lsn.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kApplication = "cleave restore point";
constexpr std::chrono::seconds kWaitForAnswer{10};
// The wait for commits grows from try to try, for servers on which they are slow.
constexpr Milliseconds kFirstWaitForCommits{50};
constexpr Milliseconds kLongestWaitForCommits{400};
constexpr Milliseconds kPauseBetweenTries{250};
constexpr std::chrono::seconds kPatience{20};

Error failure(const std::string& name, SqlState state) {
  return {state, "cannot create restore point \"{}\"", name};
}

void check_name(const std::string& name) {
  if (name.empty() || name.size() >= MAXFNAMELEN) {
    throw failure(name, sqlstate::kInvalidParameter)
        .with_detail("The name has {} bytes.", name.size())
        .with_hint("Give a name of 1 to {} bytes.", MAXFNAMELEN - 1);
  }
  if (is_unfinished_restore_point(name)) {
    throw failure(name, sqlstate::kInvalidParameter)
        .with_detail("Some nodes may have a point of that name already, and would stop there.")
        .with_hint("Choose another name.");
  }
}

void take_turn() {
  // The server's own advisory locks are of kinds 1 and 2, and belong to a database.
  constexpr std::uint16_t kKind = 0xC1EE;
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, InvalidOid, 0, 0, kKind);
  pg_call(LockAcquire, &tag, ExclusiveLock, /*sessionLock=*/false, /*dontWait=*/false);
}

std::vector<std::string> addresses_of(const std::vector<ListedNode>& workers) {
  std::vector<std::string> addresses;
  addresses.reserve(workers.size());
  for (const ListedNode& each : workers) addresses.push_back(each.cluster + each.node.title());
  return addresses;
}

// A session on each server that has a worker, to which the pass has been offered.
class WorkerServers {
 public:
  WorkerServers(std::string name, std::string pass)
      : name_(std::move(name)), pass_(std::move(pass)), listed_(listed_workers()) {
    for (const ListedNode& listed : listed_) {
      Server server{listed.node, connect(listed)};
      server.session.send(sql("SET synchronous_commit = local; {}; {}",
                              statement_to_offer_pass(listed.cluster, pass_), server_id_query()));
      auto id = answer_of(server, after(kWaitForAnswer)).at(0).get<std::string>(0);
      servers_.try_emplace(std::move(id), std::move(server));
    }
  }

  bool are_all() const { return addresses_of(listed_) == addresses_of(listed_workers()); }

  void make_points(Deadline deadline) {
    run_on_each(sql("SELECT pg_create_restore_point({})", Text{name_}), deadline);
  }

  // The commit also puts the point on disk.
  void withdraw_pass() { run_on_each(statement_to_withdraw_pass(pass_), after(kWaitForAnswer)); }

 private:
  struct Server {
    ClusterNode node;
    pq::Connection session;
  };

  // Another cluster's database may allow no connections.
  pq::Connection connect(const ListedNode& listed) const {
    try {
      const WorkerDatabase worker = database_on(listed);
      return listed.database.value() == MyDatabaseId ? worker.connect()
                                                     : connect_to_lobby(worker, {}, kApplication);
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCannotConnect) throw;
      throw failure(name_, error.state())
          .with_detail("In database \"{}\": {}. {}", database_on(listed).name, error.message(),
                       error.detail())
          .with_hint("{}", !error.hint().empty()
                               ? error.hint()
                               : "Start the node, or give its address with cleave.update_node().");
    }
  }

  Rows answer_of(Server& server, Deadline deadline) const {
    std::string cause = "it has not answered in time";
    try {
      if (server.session.answered(deadline)) return server.session.finish();
    } catch (const Error& error) {
      cause = error.message();
    }
    throw failure(name_, sqlstate::kConnectionFailure)
        .with_detail("It has failed on {}: {}.", server.node.title(), cause)
        .with_hint("Once the node works, try again with another name. Do not recover to this one.");
  }

  void run_on_each(const Sql& statement, Deadline deadline) {
    for (auto& [id, server] : servers_) server.session.send(statement);
    for (auto& [id, server] : servers_) answer_of(server, deadline);
  }

  std::string name_;
  std::string pass_;
  std::vector<ListedNode> listed_;
  std::map<std::string, Server> servers_;
};

// Empty if commits were in the way, or have changed the list of workers.
std::optional<XLogRecPtr> try_behind_gate(const std::string& name, const std::string& pass,
                                          WorkerServers& workers, Duration wait_for_commits) {
  const ClosedCommitGate gate(wait_for_commits);
  if (!gate.has_held() || !workers.are_all()) return std::nullopt;
  begin_restore_point(name, pass);
  const XLogRecPtr position = pg_call(XLogRestorePoint, name.c_str());
  workers.make_points(gate.deadline());
  if (gate.has_held()) return position;
  throw failure(name, sqlstate::kLockNotAvailable)
      .with_detail("The nodes were too slow, so commits were let go on.")
      .with_hint("Try again with another name. Do not recover to this one.");
}

XLogRecPtr create_restore_point(const std::string& name) {
  require_coordinator("create_restore_point()");
  take_turn();
  check_name(name);
  const std::string pass = random_token();
  WorkerServers workers(name, pass);
  Milliseconds wait_for_commits = kFirstWaitForCommits;
  for (const Deadline limit = after(kPatience); Clock::now() < limit;
       wait_for_commits = std::min(2 * wait_for_commits, kLongestWaitForCommits)) {
    if (const auto position = try_behind_gate(name, pass, workers, wait_for_commits)) {
      pg_call(XLogFlush, *position);
      workers.withdraw_pass();
      finish_restore_point(name);
      return *position;
    }
    latch_waiter().sleep_until(after(kPauseBetweenTries + 2 * wait_for_commits));
    if (!workers.are_all()) workers = WorkerServers(name, pass);
  }
  throw failure(name, sqlstate::kLockNotAvailable)
      .with_detail("For {} seconds, some commit across nodes was always unfinished.",
                   kPatience.count())
      .with_hint("Look in pg_stat_activity for a COMMIT that waits, as for a synchronous standby.");
}

}  // namespace

CLEAVE_FUNCTION(cleave_create_restore_point) {
  return LSNGetDatum(create_restore_point(call.text(0)));
}

}  // namespace cleave::extension
