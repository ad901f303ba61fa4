#include "extension/cluster/transaction/common_snapshot.h"

#include "extension/cluster/transaction/transaction.h"

extern "C" {
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {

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
  Transaction::part<CommonSnapshot>() = std::move(snapshot);
}

std::optional<Text> common_snapshot_on(NodeId node) {
  if (Transaction::find<CommonSnapshot>() == nullptr) return std::nullopt;
  const CommonSnapshot& common_snapshot = Transaction::part<CommonSnapshot>();
  if (const auto* obstacle = std::get_if<Error>(&common_snapshot)) throw Error(*obstacle);
  const auto& names = std::get<std::map<NodeId, Text>>(common_snapshot);
  if (const auto found = names.find(node); found != names.end()) return found->second;
  throw Error(sqlstate::kSerializationFailure, "node {} is newer than the snapshot", node.value())
      .with_hint("Retry the transaction.");
}

}  // namespace cleave::extension
