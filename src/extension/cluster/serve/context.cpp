#include "extension/cluster/serve/context.h"

#include <utility>

#include "extension/pg/transaction.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

struct Served {
  // From each of the coordinator's command ids on, what is added to get this server's.
  std::map<CommandId, CommandId> offsets;
  CommandId highest_written = 0;
  std::map<remote::Handle, Snapshot> snapshots;
};

Served& served() { return Transaction::part<Served>(); }

CommandId translate(CommandId coordinators) {
  const auto next = served().offsets.upper_bound(coordinators);
  return coordinators + (next == served().offsets.begin() ? 0 : std::prev(next)->second);
}

}  // namespace

Oid Exchange::role() const {
  if (header.role.empty()) return BOOTSTRAP_SUPERUSERID;
  return pg_call(get_role_oid, header.role.c_str(), /*missing_ok=*/false);
}

CommandId Exchange::writes_as() const {
  const CommandId id = translate(header.writes_as);
  served().highest_written = std::max(served().highest_written, id);
  return id;
}

Snapshot Exchange::snapshot() const {
  Snapshot& kept = served().snapshots[header.snapshot];
  pg_call([&] {
    if (kept != nullptr && header.snapshot != remote::Handle::none) return;
    if (kept != nullptr)
      UnregisterSnapshotFromOwner(std::exchange(kept, nullptr), TopTransactionResourceOwner);
    // A copy, because the transaction's own snapshot must keep its command id.
    PushCopiedSnapshot(header.latest ? GetLatestSnapshot() : GetTransactionSnapshot());
    GetActiveSnapshot()->curcid = translate(header.sees_below);
    kept = RegisterSnapshotOnOwner(GetActiveSnapshot(), TopTransactionResourceOwner);
    PopActiveSnapshot();
  });
  return kept;
}

void before_own_commands() {
  pg_call([] {
    while (GetCurrentCommandId(true) <= served().highest_written) CommandCounterIncrement();
    CommandCounterIncrement();
  });
}

void after_own_commands(const Exchange& exchange) {
  const CommandId next = exchange.header.writes_as + 1;
  served().offsets[next] = std::max(translate(next), GetCurrentCommandId(false) + 1) - next;
}

void release_snapshot(remote::Handle handle) {
  const auto found = served().snapshots.extract(handle);
  if (found && found.mapped() != nullptr) {
    pg_call(UnregisterSnapshotFromOwner, found.mapped(), TopTransactionResourceOwner);
  }
}

void release_snapshots() {
  const Served* own = Transaction::find<Served>();
  while (own != nullptr && !own->snapshots.empty()) release_snapshot(own->snapshots.begin()->first);
}

}  // namespace cleave::extension
