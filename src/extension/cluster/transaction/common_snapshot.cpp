#include "extension/cluster/transaction/common_snapshot.h"

#include "extension/cluster/transaction/transaction.h"

extern "C" {
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

CommonSnapshot common_snapshot;
std::uint64_t transaction_with_snapshot = 0;

}  // namespace

// Nothing else locks this table in a way that conflicts, and it never needs a vacuum.
Oid commit_gate() {
  return pg_call(
      [] { return get_relname_relid("membership", get_namespace_oid("cleave_internal", true)); });
}

void pass_commit_gate() {
  const Oid gate = commit_gate();
  // The wait is short, and none of the application's making.
  const int configured = std::exchange(LockTimeout, 0);
  const std::shared_ptr<void> put_back(nullptr,
                                       [&](void* /*unused*/) { LockTimeout = configured; });
  if (gate != InvalidOid) pg_call(LockRelationOid, gate, RowExclusiveLock);
}

void read_workers_under(CommonSnapshot snapshot) {
  common_snapshot = std::move(snapshot);
  transaction_with_snapshot = transaction_serial();
}

std::optional<Text> common_snapshot_on(NodeId node) {
  if (transaction_with_snapshot != transaction_serial()) return std::nullopt;
  if (const auto* obstacle = std::get_if<Error>(&common_snapshot)) throw Error(*obstacle);
  const auto& names = std::get<std::map<NodeId, Text>>(common_snapshot);
  if (const auto found = names.find(node); found != names.end()) return found->second;
  throw Error(sqlstate::kSerializationFailure, "node {} is newer than the snapshot", node.value())
      .with_hint("Retry the transaction.");
}

}  // namespace cleave::extension
