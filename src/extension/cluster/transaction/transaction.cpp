#include "extension/cluster/transaction/transaction.h"

#include <utility>

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/links.h"
#include "extension/cluster/transaction/commit_gate.h"
#include "extension/cluster/transaction/confirmations.h"
#include "extension/cluster/transaction/decision.h"
#include "extension/cluster/transaction/one_phase.h"
#include "extension/cluster/transaction/sequences.h"
#include "extension/cluster/transaction/standbys.h"
#include "extension/pg/interrupts.h"
#include "extension/pg/process/fault_points.h"
#include "extension/pg/statement.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/execdesc.h"
}

namespace cleave::extension {
namespace {

// A worker that is slower than these finishes its rollback while the session goes on.
constexpr Milliseconds kRollbackPatience{1000};
constexpr Milliseconds kSavepointPatience{500};
constexpr Milliseconds kBusyPause{10};

struct Branch {
  Link* link = nullptr;
  // One for the transaction, plus one for each savepoint.
  int depth = 0;
  bool wrote = false;
  // Set once PREPARE TRANSACTION is sent.
  std::optional<PreparedName> prepared_as;
  // Whether a rollback to a savepoint was left unanswered.
  bool lags = false;
};

struct Participants {
  // If the last step has failed, a branch may be open still, and the next transaction would go on
  // with it, and commit it.
  ~Participants() {
    if (ended) return;
    for (auto& [node, branch] : branches) branch.link->close();
  }

  std::map<NodeId, Branch> branches;
  Link* lone_link = nullptr;
  bool ended = false;
};

// Marks of a transaction that has its id for the workers' sake, and of one that wrote without WAL.
struct IdIsForWorkers {};
struct WroteUnlogged {};

bool has_written_here() {
  return GetTopTransactionIdIfAny() != InvalidTransactionId &&
         (Transaction::find<IdIsForWorkers>() == nullptr || XactLastRecEnd != InvalidXLogRecPtr ||
          Transaction::find<WroteUnlogged>() != nullptr);
}

Participants& participants() { return Transaction::part<Participants>(); }
std::map<NodeId, Branch>& branches() { return participants().branches; }
bool has_branches() { return Transaction::find<Participants>() != nullptr && !branches().empty(); }

Sql begin_statement() {
  return IsolationUsesXactSnapshot() ? sql("BEGIN ISOLATION LEVEL REPEATABLE READ") : sql("BEGIN");
}

Identifier savepoint(int depth) { return {fmt::format("s{}", depth)}; }

// In a failed transaction, COMMIT and PREPARE TRANSACTION would roll back without an error.
Reply finish(Branch& branch, const Sql& statement) {
  branch.link->prefix(sql("SELECT"));
  return branch.link->send(statement);
}

void prepare_writers() {
  for (auto& [node, branch] : branches()) {
    if (!branch.wrote) continue;
    branch.prepared_as = record_decision(node);
    finish(branch, sql("PREPARE TRANSACTION {}", *branch.prepared_as));
  }
  for (auto& [node, branch] : branches()) {
    if (branch.wrote) branch.link->settle();
  }
  reach(CommitStage::prepared);
  // The decision must be on disk before any worker acts on it.
  ForceSyncCommit();
}

// What fails here is left to the resolver.
std::optional<Reply> send_quietly(Branch& branch, const Sql& statement) {
  try {
    return branch.link->send(statement);
  } catch (const Error&) {
    branch.link->close();
    return std::nullopt;
  }
}

std::optional<Reply> send_commit_prepared(Branch& branch) {
  return send_quietly(branch, sql("COMMIT PREPARED {}", *branch.prepared_as));
}

// The resolver may have been quicker.
bool is_confirmed(Branch& branch, std::optional<Reply> reply, Deadline deadline,
                  pq::Waiter& waiter) {
  for (; reply; reply = send_commit_prepared(branch)) {
    branch.link->settle_quietly(deadline, waiter);
    if (reply->has_succeeded() || reply->has_failed_with(kCompletedByAnother)) return true;
    if (!reply->has_failed_with(kBeingCompletedByAnother)) break;
    if (Clock::now() >= deadline || is_interrupted()) break;
    pq::plain_waiter().sleep_until(after(kBusyPause));
  }
  branch.link->close();
  report(WARNING, fmt::format("{} has not confirmed the commit", branch.link->node().title()),
         "The transaction is decided, and is completed there once the node answers.");
  return false;
}

// A cancel or a shutdown ends the wait for the standbys, and the commit goes on without them.
bool is_decision_safe() {
  return std::ranges::none_of(
             branches(), [](const auto& each) { return each.second.prepared_as.has_value(); }) ||
         !commit_awaits_standbys() || standbys_have(Lsn{XactLastCommitEnd});
}

void commit_prepared_branches() {
  if (!is_decision_safe()) {
    return report(WARNING, "the transaction stays prepared on its workers",
                  "It is completed there once the synchronous standbys have the commit.");
  }
  std::vector<std::pair<Branch*, std::optional<Reply>>> sent;
  for (auto& [node, branch] : branches()) {
    if (branch.prepared_as) sent.emplace_back(&branch, send_commit_prepared(branch));
  }
  const Deadline deadline = completion_deadline();
  ImpatientWaiter waiter;
  bool confirmed = true;
  for (const auto& [branch, reply] : sent) {
    confirmed &= is_confirmed(*branch, reply, deadline, waiter);
  }
  if (confirmed) note_confirmation();
}

// If this fails on the worker, so does the next request, and the transaction can no longer commit.
void roll_back_savepoint(Branch& branch, Deadline deadline) {
  Link& link = *branch.link;
  link.settle_quietly(after(kGrace));
  // Nested savepoints do not each wait for a worker that hangs.
  if (branch.lags && link.is_busy()) deadline = {};
  // A cancel that comes between two requests is ignored.
  for (Milliseconds patience = 2 * kGrace; link.is_busy() && Clock::now() < deadline;
       patience *= 2) {
    link.cancel();
    link.settle_quietly(std::min(deadline, after(patience)));
  }
  link.forgive();
  send_quietly(branch, sql("ROLLBACK TO {}", savepoint(branch.depth)));
  send_quietly(branch, sql("RELEASE {}", savepoint(branch.depth)));
  if (!link.settle_quietly(deadline) && !link.is_busy()) link.close();
  branch.lags = link.is_busy();
}

}  // namespace

Link& join(NodeId node, Access access) {
  return join(node, access, GetCurrentTransactionNestLevel());
}

Link& join(NodeId node, Access access, int nest_level) {
  if (access == Access::write) require_same_versions();
  if (!branches().contains(node)) {
    Link& link = fresh_link(node);
    link.prefix(begin_statement());
    branches()[node] = {&link, 1, false, std::nullopt};
  }
  Branch& branch = branches().at(node);
  // An error of a request from before a savepoint must not be taken for one from after it.
  if (branch.depth < nest_level) branch.link->settle();
  while (branch.depth < nest_level) {
    branch.link->prefix(sql("SAVEPOINT {}", savepoint(branch.depth + 1)));
    ++branch.depth;
  }
  branch.wrote |= access == Access::write;
  return *branch.link;
}

Link* link_for_lone_request(NodeId node) {
  if (!branches().empty() || GetTopTransactionIdIfAny() != InvalidTransactionId ||
      IsolationUsesXactSnapshot() || IsSubTransaction()) {
    return nullptr;
  }
  Link& link = fresh_link(node);
  // So that an abort cancels the request.
  participants().lone_link = &link;
  await_open_commit_gate();
  return &link;
}

void take_transaction_id() {
  if (GetTopTransactionIdIfAny() != InvalidTransactionId) return;
  pg_call(GetTopTransactionId);
  Transaction::part<IdIsForWorkers>();
}

void note_unlogged_writes(const QueryDesc* query) {
  for (const List* written : {query->estate->es_opened_result_relations,
                              query->estate->es_tuple_routing_result_relations}) {
    for (int at = 0; at < list_length(written); ++at) {
      if (RelationIsPermanent(list_nth_node(ResultRelInfo, written, at)->ri_RelationDesc)) continue;
      pg_entry([] { Transaction::part<WroteUnlogged>(); });
    }
  }
}

void note_unlogged_copy(Statement& statement) {
  const RangeVar* loaded = statement.loaded_table();
  statement.run();
  // A partitioned table may have unlogged partitions.
  const Oid table = loaded != nullptr ? find_relation(loaded) : InvalidOid;
  if (table != InvalidOid && !holds_shards(table)) Transaction::part<WroteUnlogged>();
}

bool has_written_on_workers() {
  return std::ranges::any_of(branches(), [](const auto& each) { return each.second.wrote; });
}

void commit_or_prepare_on_workers() {
  if (!has_branches()) return;
  const bool wrote_here = has_written_here();
  std::vector<NodeId> writers;
  for (auto& [node, branch] : branches()) {
    if (branch.wrote) writers.push_back(node);
  }
  // A lost connection has dropped the row locks that a write may depend on.
  for (auto& [node, branch] : branches()) {
    if (!branch.wrote && (wrote_here || !writers.empty()) && !branch.link->is_alive()) {
      branch.link->prefix(sql("SELECT"));
    }
  }
  if (wrote_here || !writers.empty()) pass_commit_gate();
  if (writers.empty()) return;
  // The server may yet refuse a serializable transaction, after this step.
  if (writers.size() > 1 || wrote_here || IsolationIsSerializable()) return prepare_writers();
  Branch& only = branches().at(writers.front());
  commit_in_one_phase(*only.link, Answer::not_needed, [&] { return finish(only, sql("COMMIT")); });
  branches().erase(writers.front());
}

void note_commit_for_workers() {
  if (Transaction::find<IdIsForWorkers>() != nullptr) note_commit_record();
}

// Runs before this transaction's locks are released, so a cutover finds every part committed.
void complete_on_workers() {
  reach(CommitStage::decided);
  if (Transaction::find<IdIsForWorkers>() != nullptr) flush_filled_page();
  if (!has_branches()) return note_confirmation();
  commit_prepared_branches();
  for (auto& [node, branch] : branches()) {
    if (branch.prepared_as) continue;
    // Scans that were started ahead and never read may still be running.
    if (branch.link->is_busy() && !branch.link->settle_quietly(after(kGrace)) &&
        branch.link->is_busy()) {
      branch.link->abandon();
    }
    send_quietly(branch, sql("COMMIT"));
  }
  participants().ended = true;
}

void drop_cancel_of_commit() {
  const bool has_id = GetTopTransactionIdIfAny() != InvalidTransactionId;
  if (has_id && Transaction::find<Participants>() != nullptr) drop_late_cancel();
}

void roll_back_on_workers() {
  if (Transaction::find<Participants>() == nullptr) return;
  if (participants().lone_link != nullptr && participants().lone_link->is_busy()) {
    participants().lone_link->abandon();
  }
  for (auto& [node, branch] : branches()) {
    Link& link = *branch.link;
    const bool clean = link.settle_quietly(after(kGrace));
    if (link.is_busy()) {
      link.abandon();
    } else if (branch.prepared_as && !clean) {
      link.close();
    }
    send_quietly(branch, branch.prepared_as ? sql("ROLLBACK PREPARED {}", *branch.prepared_as)
                                            : sql("ROLLBACK"));
  }
  const Deadline deadline = after(kRollbackPatience);
  for (auto& [node, branch] : branches()) {
    if (branch.prepared_as) branch.link->settle_quietly(deadline);
  }
  participants().ended = true;
}

void refuse_prepare_with_workers() {
  if (!has_branches()) return;
  throw Error(sqlstate::kNotSupported, "cannot prepare a transaction that has used other nodes")
      .with_hint("Use COMMIT, which is atomic across nodes.");
}

void release_on_workers() {
  if (!has_branches()) return;
  for (auto& [node, branch] : branches()) {
    if (branch.depth < GetCurrentTransactionNestLevel()) continue;
    branch.link->settle();
    branch.link->send(sql("RELEASE {}", savepoint(branch.depth)));
    --branch.depth;
  }
}

void roll_back_to_on_workers() {
  if (!has_branches()) return;
  const Deadline deadline = after(kSavepointPatience);
  for (auto& [node, branch] : branches()) {
    if (branch.depth < GetCurrentTransactionNestLevel()) continue;
    roll_back_savepoint(branch, deadline);
    --branch.depth;
  }
}

}  // namespace cleave::extension
