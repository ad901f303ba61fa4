#include <filesystem>
#include <fstream>
// The server's headers redefine names that these use.
#include "core/base/prepared_name.h"
#include "extension/cluster/transaction/common_snapshot.h"
#include "extension/pg/locks.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/upkeep/backup/cluster_snapshot.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

constexpr Milliseconds kWaitForGate{100};
constexpr Milliseconds kWaitForAnswers{250};
constexpr Milliseconds kPauseBetweenTries{250};
constexpr std::chrono::seconds kPatienceForRest{60};

using Holders = std::map<NodeId, pq::Connection>;
using SnapshotNames = std::map<NodeId, Text>;

// Their open transactions keep the snapshots.
Holders& holders() {
  static Holders all;
  return all;
}
std::filesystem::path written_list;

// The names of a transaction's snapshots differ only in their last part. The server empties the
// folder when it starts.
std::filesystem::path list_for(const std::string& snapshot) {
  return fmt::format("pg_snapshots/{}-workers", snapshot.substr(0, snapshot.rfind('-')));
}

void write_list(const SnapshotNames& names) {
  written_list = list_for(pg_call([] { return ExportSnapshot(GetTransactionSnapshot()); }));
  std::ofstream file(written_list);
  for (const auto& [node, name] : names) file << node.value() << ' ' << name.value << '\n';
  if (!file.flush()) throw Error(sqlstate::kIoError, "cannot write {}", written_list.string());
}

// The lower xmin stays, which only costs a look at the lists for more transactions.
void advance_own_snapshot() {
  const AllocateIn for_transaction(TopTransactionContext);
  pg_call([] {
    const auto copy = [](const TransactionId* ids, std::size_t count) {
      auto* room = static_cast<TransactionId*>(palloc(count * sizeof *ids));
      std::copy_n(ids, count, room);
      return room;
    };
    Snapshot own = GetTransactionSnapshot();
    const SnapshotData* now = GetLatestSnapshot();
    own->xmax = now->xmax;
    own->xip = copy(now->xip, own->xcnt = now->xcnt);
    own->subxip = copy(now->subxip, own->subxcnt = now->subxcnt);
    own->suboverflowed = now->suboverflowed;
  });
}

// Empty unless all answer in time.
std::optional<SnapshotNames> ask_all(const Sql& statement, Deadline deadline) {
  for (auto& [node, holder] : holders()) holder.send(statement);
  SnapshotNames answers;
  for (auto& [node, holder] : holders()) {
    if (!holder.answered(deadline)) return std::nullopt;
    for (const Row& row : holder.finish()) answers[node] = {row.get<std::string>(0)};
  }
  return answers;
}

// Behind the gate, a prepared transaction is left from a crash, and may be committed elsewhere.
std::optional<SnapshotNames> export_behind_gate() {
  const Deadline deadline = after(kWaitForAnswers);
  const auto in_doubt = ask_all(PreparedName::listing(), deadline);
  if (!in_doubt || !in_doubt->empty()) return std::nullopt;
  advance_own_snapshot();
  return ask_all(
      sql("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT pg_export_snapshot()"),
      deadline);
}

std::optional<SnapshotNames> try_to_export() {
  holders().clear();
  for (const ClusterNode& node : worker_nodes()) {
    // The first query of a session is slow, so it comes before anybody has to wait.
    holders()
        .emplace(node.id, connect_to(node, "cleave snapshot"))
        .first->second.execute(sql("SELECT FROM pg_prepared_xacts"));
  }
  const Oid gate = commit_gate();
  if (lock_or_give_up({{gate, ShareLock}}, kWaitForGate)) return std::nullopt;
  try {
    std::optional<SnapshotNames> names = export_behind_gate();
    pg_call(UnlockRelationOid, gate, ShareLock);
    return names;
  } catch (const Error&) {
    pg_call(UnlockRelationOid, gate, ShareLock);
    throw;
  }
}

}  // namespace

void take_cluster_snapshot() {
  for (const Deadline limit = after(kPatienceForRest); Clock::now() < limit;
       latch_waiter().sleep_until(after(kPauseBetweenTries))) {
    if (const std::optional<SnapshotNames> names = try_to_export()) {
      write_list(*names);
      return read_workers_under(*names);
    }
  }
  throw Error(sqlstate::kLockNotAvailable, "cannot take a snapshot of all nodes")
      .with_detail("For {} seconds, some commit was unfinished or some node was slow to answer.",
                   kPatienceForRest.count())
      .with_hint("Look at pg_prepared_xacts on the workers, and at synchronous standbys.");
}

bool import_cluster_snapshot(const std::string& name) {
  std::ifstream file(list_for(name));
  SnapshotNames names;
  NodeId::Value node = 0;
  for (std::string snapshot; file >> node >> snapshot;) names[NodeId{node}] = {snapshot};
  if (!names.empty()) read_workers_under(names);
  return !names.empty();
}

void release_cluster_snapshot() {
  holders().clear();
  std::error_code ignored;
  if (!written_list.empty()) std::filesystem::remove(std::exchange(written_list, {}), ignored);
}

}  // namespace cleave::extension
