// A partitioned table cannot remember the index on which it is clustered, so its shards do.

#include "extension/catalog/relations.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/maintenance.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"

extern "C" {
#include "catalog/partition.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// Null if there is none.
char* clustered_index_name(Oid table) {
  const Oid part = clustered_index_of(lock_shards(table, NoLock).at(0));
  if (part == InvalidOid || !pg_call(get_rel_relispartition, part)) return nullptr;
  return pg_call([&] { return get_rel_name(get_partition_parent(part, false)); });
}

}  // namespace

void run_cluster(Statement& statement) {
  cluster_on_workers(statement);
  const auto* command = statement.tree<ClusterStmt>();
  const Oid table = find_maintained_relation(command->relation);
  if (command->indexname == nullptr && holds_shards(table)) {
    // The statement's own lock, which must come before any on a shard.
    pg_call(LockRelationOid, table, AccessExclusiveLock);
    if (holds_shards(table)) statement.edit<ClusterStmt>()->indexname = clustered_index_name(table);
  }
  statement.run();
}

}  // namespace cleave::extension
