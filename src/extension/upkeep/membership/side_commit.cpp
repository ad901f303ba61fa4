#include "extension/upkeep/membership/side_commit.h"

#include "extension/cluster/node/links.h"
#include "extension/cluster/transaction/commit_gate.h"
#include "extension/cluster/transaction/standbys.h"
#include "extension/pg/interrupts.h"
#include "extension/pg/process/fault_points.h"
#include "extension/pg/transaction.h"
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

struct Sides {
  std::vector<Queued> queued;
  // Those that were asked to prepare.
  std::vector<Side> asked;
};

Sides& own() { return Transaction::part<Sides>(); }
bool has_sides() { return Transaction::find<Sides>() != nullptr; }

void on_node(const ClusterNode& node, const std::function<void()>& work) {
  try {
    work();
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
  pass_commit_gate();
  leave_errand_ahead(errand);
  Side& side = own().asked.emplace_back(Side{errand, std::move(connection)});
  on_node(errand.worker.node, [&] {
    side.connection.execute(sql("PREPARE TRANSACTION {}", Text{errand.transaction()}));
  });
  withdraw_errand(errand);
  errand.task = Errand::Task::commit;
  leave_errand(errand);
}

// What fails here is left to the errand.
bool complete(Side& side, const Sql& verb) {
  if (side.connection.busy()) return false;
  try {
    side.connection.send(sql("{} PREPARED {}", verb, Text{side.errand.transaction()}));
    ImpatientWaiter waiter;
    for (const Deadline deadline = completion_deadline(); !side.connection.answered();) {
      if (Clock::now() >= deadline) return false;
      const pq::Watch socket = side.connection.watch();
      waiter.wait({&socket, 1}, deadline);
    }
    side.connection.finish();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void run_at_commit(SideStatement statement) {
  own().queued.push_back({GetCurrentSubTransactionId(), std::move(statement)});
}

bool has_statements_for(const std::string& server) {
  return std::ranges::any_of(own().queued,
                             [&](const Queued& each) { return each.side.server == server; });
}

// In the order of the servers' ids, so that two transactions do not wait for each other there.
void prepare_on_servers() {
  if (!has_sides()) return;
  std::map<std::string, std::vector<SideStatement>> by_server;
  for (Queued& each : std::exchange(own().queued, {})) {
    by_server[each.side.server].push_back(std::move(each.side));
  }
  for (const auto& [server, statements] : by_server) prepare(statements);
  // It has the stages of a cutover's commit, and so goes by their names.
  if (!own().asked.empty()) reach(job::FaultPoint::swap_prepared);
}

// Runs before this transaction's locks are released, so whoever waited finds the workers changed.
void complete_on_servers() {
  if (!has_sides() || own().asked.empty()) return;
  reach(job::FaultPoint::swap_decided);
  // A cancel or a shutdown ends the wait for the standbys, and the commit goes on without them.
  const bool is_safe = !commit_awaits_standbys() || standbys_have(Lsn{XactLastCommitEnd});
  for (Side& side : std::exchange(own().asked, {})) {
    if (is_safe && complete(side, sql("COMMIT"))) continue;
    report(WARNING, fmt::format("{} has not confirmed the commit", side.errand.worker.node.title()),
           "The transaction is decided, and is completed there as soon as possible.");
  }
}

void roll_back_on_servers() {
  if (!has_sides()) return;
  for (Side& side : own().asked) complete(side, sql("ROLLBACK"));
}

void refuse_prepare_with_servers() {
  if (has_sides() && !own().queued.empty()) throw cannot_prepare();
}

// Whatever began after a subtransaction that is still open began inside it.
void drop_statements_for_servers() {
  if (!has_sides()) return;
  std::erase_if(own().queued,
                [](const Queued& each) { return each.since >= GetCurrentSubTransactionId(); });
}

}  // namespace cleave::extension
