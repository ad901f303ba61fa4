#include "extension/cluster/transaction/deadlock.h"

#include <tuple>

#include "core/base/prepared_name.h"
#include "core/job/session_marks.h"
#include "extension/cluster/node/node_wait.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"

extern "C" {
#include "storage/proc.h"
}

namespace cleave::extension {
namespace {

constexpr std::chrono::seconds kLookTimeout{1};

// A coordinator's backend and its links are one party, "process PID".
struct LockWait {
  NodeId node;
  std::string waiter;
  std::string holder;
  // When the waiter's statement and the holder's transaction began.
  std::string occasion;

  auto fields() const { return std::tie(node, waiter, holder, occasion); }
  bool operator<(const LockWait& other) const { return fields() < other.fields(); }
};
using LockWaits = std::set<LockWait>;

// A prepared transaction has no process. It stands for the coordinator's transaction in its name.
Sql waits_on(NodeId node) {
  return sql(R"(
    WITH party AS (
        SELECT pid, wait_event_type, query_start, xact_start, backend_xid,
               CASE WHEN {} = 0 THEN 'process ' || coalesce(leader_pid, pid)
                    WHEN number IS NOT NULL THEN 'process ' || number
                    ELSE format('process %s of node %s', coalesce(leader_pid, pid), {}) END AS name
        FROM pg_stat_activity LEFT JOIN ({}) link (leader, number) ON leader = coalesce(leader_pid, pid)),
    waiter AS MATERIALIZED (SELECT *, pg_blocking_pids(pid) AS blockers FROM party WHERE wait_event_type = 'Lock'),
    xid_lock AS MATERIALIZED (SELECT * FROM pg_locks WHERE locktype = 'transactionid')
    SELECT waiter.name, holder.name, concat(waiter.query_start, holder.xact_start)
    FROM waiter JOIN party holder ON holder.pid = ANY (waiter.blockers)
  UNION ALL
    SELECT waiter.name, 'transaction ' || {}::numeric % 4294967296, concat(waiter.query_start)
    FROM waiter JOIN xid_lock wanted ON wanted.pid = waiter.pid AND NOT wanted.granted
         JOIN xid_lock held ON held.transactionid = wanted.transactionid AND held.pid IS NULL
         JOIN xid_lock top ON top.virtualtransaction = held.virtualtransaction AND top.pid IS NULL
         JOIN pg_prepared_xacts ON transaction = top.transactionid
    WHERE 0 = ANY (waiter.blockers) AND {}
  UNION ALL
    SELECT 'transaction ' || backend_xid, name, '' FROM party WHERE {} = 0 AND backend_xid IS NOT NULL)",
             node, node, job::sessions_with(job::Mark::link), PreparedName::transaction_of_gid(),
             PreparedName::gid_has_transaction(), node);
}

void add_waits(LockWaits& waits, NodeId node, const Rows& rows) {
  for (const Row& row : rows) {
    waits.insert({node, row.get<std::string>(0), row.get<std::string>(1), row.get<std::string>(2)});
  }
}

// Leaves out a worker that does not answer in time.
LockWaits look(Probes& probes) {
  // Each question holds on to this until it is answered or given up.
  const auto waits = std::make_shared<LockWaits>();
  for (auto& [id, probe] : probes) {
    if (!probe.is_responsive(kLookTimeout)) continue;
    probe.ask(waits_on(id),
              [waits, node = id](const Rows& rows) { add_waits(*waits, node, rows); });
  }
  const Deadline deadline = after(kLookTimeout);
  while (waits.use_count() > 1 && Clock::now() < deadline) attend(probes, deadline);
  in_transaction(
      [&] { add_waits(*waits, kCoordinator, catalog_session().query(waits_on(kCoordinator))); });
  return *waits;
}

// Those for whom the party waits, directly or not.
std::set<std::string> awaited_by(const std::string& party, const LockWaits& waits) {
  std::multimap<std::string, std::string> holders;
  for (const LockWait& wait : waits) holders.emplace(wait.waiter, wait.holder);
  std::set<std::string> found;
  for (std::vector<std::string> next{party}; !next.empty();) {
    const auto [first, last] = holders.equal_range(next.back());
    next.pop_back();
    for (auto each = first; each != last; ++each) {
      if (found.insert(each->second).second) next.push_back(each->second);
    }
  }
  return found;
}

// The waits that lie on a cycle through the party. None unless it waits on a worker there, and none
// if they are all on one node, which then breaks the cycle itself.
LockWaits deadlock_of(const std::string& party, const LockWaits& waits) {
  const std::set<std::string> ahead = awaited_by(party, waits);
  if (!ahead.contains(party)) return {};
  LockWaits reversed;
  for (const LockWait& wait : waits) reversed.insert({wait.node, wait.holder, wait.waiter, {}});
  const std::set<std::string> behind = awaited_by(party, reversed);

  LockWaits cycle;
  std::set<NodeId> nodes;
  bool waits_on_worker = false;
  for (const LockWait& wait : waits) {
    if (!ahead.contains(wait.waiter) || !behind.contains(wait.holder)) continue;
    cycle.insert(wait);
    nodes.insert(wait.node);
    waits_on_worker |= wait.waiter == party && wait.node != kCoordinator;
  }
  return waits_on_worker && nodes.size() > 1 ? cycle : LockWaits{};
}

std::string party_of(ProcessId backend) { return fmt::format("process {}", backend.value()); }

// A job tries again by itself, and the youngest transaction has the least work to lose.
std::vector<ProcessId> backends_by_expendability() {
  std::vector<ProcessId> backends;
  in_transaction([&] {
    backends = catalog_session().values<ProcessId>(
        sql("SELECT pid FROM pg_stat_activity WHERE xact_start IS NOT NULL"
            " ORDER BY pid IN (SELECT pid FROM ({}) marked)"
            "       OR starts_with(backend_type, 'cleave') DESC, xact_start DESC",
            job::sessions_with(job::Mark::job)));
  });
  return backends;
}

void log_deadlock(ProcessId victim, const LockWaits& cycle) {
  std::string detail;
  for (const LockWait& wait : cycle) {
    detail += fmt::format("{}On node {}, {} waits for {}.", detail.empty() ? "" : "\n",
                          wait.node.value(), wait.waiter, wait.holder);
  }
  report(LOG, fmt::format("failing process {} to break a deadlock across nodes", victim.value()),
         detail);
}

}  // namespace

void break_deadlocks(Probes& probes) {
  const std::map<ProcessId, Deadline> waiting = node_waits();
  const Deadline overdue = Clock::now() - Milliseconds{DeadlockTimeout};
  if (std::ranges::none_of(waiting, [&](const auto& wait) { return wait.second <= overdue; }))
    return;

  const LockWaits first = look(probes);
  if (std::ranges::all_of(waiting, [&](const auto& wait) {
        return deadlock_of(party_of(wait.first), first).empty();
      })) {
    return;
  }
  // Nodes answer at different times. Waits that are in both looks all held between the two.
  LockWaits lasting = look(probes);
  std::erase_if(lasting, [&](const LockWait& wait) { return !first.contains(wait); });

  for (const ProcessId backend : backends_by_expendability()) {
    if (!waiting.contains(backend)) continue;
    const LockWaits cycle = deadlock_of(party_of(backend), lasting);
    if (cycle.empty()) continue;
    log_deadlock(backend, cycle);
    break_wait(backend, waiting.at(backend));
    std::erase_if(lasting, [&](const LockWait& wait) { return wait.waiter == party_of(backend); });
  }
}

}  // namespace cleave::extension
