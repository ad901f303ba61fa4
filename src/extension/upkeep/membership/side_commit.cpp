#include "extension/upkeep/membership/side_commit.h"

#include "extension/cluster/node/links.h"
#include "extension/cluster/transaction/standbys.h"
#include "extension/pg/process/fault_points.h"
#include "extension/upkeep/membership/errands.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
}

namespace cleave::extension {
namespace {

struct Queued {
  SubTransactionId since;
  SideStatement side;
};

struct Side {
  Errand errand;
  pq::Connection connection;
};

std::vector<Queued> queued;
// Those that were asked to prepare.
std::vector<Side> sides;

void on_node(const ClusterNode& node, const std::function<void()>& work) {
  try {
    work();
  } catch (const ServerError&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.state(), "{} on {}", error.message(), node.title())
        .with_detail("{}", error.detail())
        .with_hint("{}", error.hint());
  }
}

void prepare(const std::vector<SideStatement>& statements) {
  std::set<std::string> renamed;
  for (const SideStatement& each : statements) {
    if (each.renames) renamed.insert(*each.renames);
  }
  Errand errand(Errand::Task::roll_back, statements.front().worker);
  pq::Connection connection = connect_to_lobby(errand.worker, renamed, errand.application());
  bool wrote = false;
  on_node(errand.worker.node, [&] {
    connection.execute(sql("BEGIN"));
    for (const SideStatement& each : statements) connection.execute(each.statement);
    wrote = connection.value<bool>(sql("SELECT pg_current_xact_id_if_assigned() IS NOT NULL"));
  });
  if (!wrote) return;
  leave_errand_ahead(errand);
  Side& side = sides.emplace_back(Side{errand, std::move(connection)});
  on_node(errand.worker.node, [&] {
    side.connection.execute(sql("PREPARE TRANSACTION {}", Text{errand.transaction()}));
  });
  withdraw_errand(errand);
  errand.task = Errand::Task::commit;
  leave_errand(errand);
}

// In the order of the servers' ids, so that two transactions do not wait for each other there.
void before_commit() {
  std::map<std::string, std::vector<SideStatement>> by_server;
  for (Queued& each : std::exchange(queued, {})) {
    by_server[each.side.server].push_back(std::move(each.side));
  }
  for (const auto& [server, statements] : by_server) prepare(statements);
  // It has the stages of a cutover's commit, and so goes by their names.
  if (!sides.empty()) reach(job::FaultPoint::swap_prepared);
}

// What fails here is left to the errand.
bool complete(Side& side, const Sql& verb) {
  if (side.connection.busy()) return false;
  try {
    side.connection.send(sql("{} PREPARED {}", verb, Text{side.errand.transaction()}));
    if (!side.connection.answered(after(kCleanUpTimeout))) return false;
    side.connection.finish();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Runs before this transaction's locks are released, so whoever waited finds the workers changed.
void after_commit() {
  if (sides.empty()) return;
  reach(job::FaultPoint::swap_decided);
  // A cancel or a shutdown ends the wait for the standbys, and the commit goes on without them.
  const bool is_safe = !commit_awaits_standbys() || standbys_have(Lsn{XactLastCommitEnd});
  for (Side& side : std::exchange(sides, {})) {
    if (is_safe && complete(side, sql("COMMIT"))) continue;
    report(WARNING, fmt::format("{} has not confirmed the commit", side.errand.worker.node.title()),
           "The transaction is decided, and is completed there as soon as possible.");
  }
}

void on_transaction(XactEvent event, void* /*unused*/) {
  if (queued.empty() && sides.empty()) return;
  pg_entry([&] {
    if (event == XACT_EVENT_PRE_COMMIT) before_commit();
    if (event == XACT_EVENT_COMMIT) after_commit();
    if (event == XACT_EVENT_PRE_PREPARE) throw cannot_prepare();
    if (event != XACT_EVENT_ABORT) return;
    queued.clear();
    for (Side& side : std::exchange(sides, {})) complete(side, sql("ROLLBACK"));
  });
}

// Whatever began after a subtransaction that is still open began inside it.
void on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  std::erase_if(queued, [&](const Queued& each) { return each.since >= id; });
}

}  // namespace

void run_at_commit(SideStatement statement) {
  queued.push_back({GetCurrentSubTransactionId(), std::move(statement)});
}

bool has_statements_for(const std::string& server) {
  return std::ranges::any_of(queued,
                             [&](const Queued& each) { return each.side.server == server; });
}

void extend_transactions_to_servers() {
  pg_call(RegisterXactCallback, on_transaction, nullptr);
  pg_call(RegisterSubXactCallback, on_subtransaction, nullptr);
}

}  // namespace cleave::extension
