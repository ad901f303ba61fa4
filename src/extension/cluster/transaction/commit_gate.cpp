#include "extension/cluster/transaction/commit_gate.h"

#include "extension/pg/scope.h"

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
  const Assigned without_limit(LockTimeout, 0);
  if (gate != InvalidOid) pg_call(LockRelationOid, gate, RowExclusiveLock);
}

}  // namespace cleave::extension
