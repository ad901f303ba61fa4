#include "extension/ddl/table/partition.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/layout_guard.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/reshard/steps/new_partition.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {

const RangeVar* partition_attached_by(const AlterTableStmt* command) {
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype == AT_AttachPartition) return castNode(PartitionCmd, action->def)->name;
  }
  return nullptr;
}

void distribute_like_parent(Oid relation) {
  pg_call(CommandCounterIncrement);
  if (!pg_call(get_rel_relispartition, relation)) return;
  const auto parent = find_distributed_table(pg_call(get_partition_parent, relation, true));
  if (parent && !parent->holds_shards) distribute_new_partition(relation);
}

void run_create_table(Statement& statement) {
  // A CreateForeignTableStmt starts with a CreateStmt.
  const auto* command = statement.tree<CreateStmt>();
  if (command->partbound == nullptr) return statement.run();
  const Oid schema = pg_call(RangeVarGetCreationNamespace, command->relation);
  const std::string name = command->relation->relname;
  const auto find_partition = [&] { return pg_call(get_relname_relid, name.c_str(), schema); };
  if (find_partition() != InvalidOid) return statement.run();

  refuse_partition_beside_shards(find_own_relation(linitial_node(RangeVar, command->inhRelations)));
  statement.run();
  distribute_like_parent(find_partition());
}

}  // namespace cleave::extension
