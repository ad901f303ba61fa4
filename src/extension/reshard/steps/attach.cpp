#include "extension/reshard/steps/attach.h"

#include "extension/pg/system_row.h"
#include "extension/reshard/record/shard_names.h"
#include "extension/reshard/steps/access.h"
#include "extension/reshard/steps/indexes.h"
#include "extension/reshard/steps/triggers.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

Datum bound_of(Slice slice) {
  return pg_call([&] {
    PartitionBoundSpec* bound = makeNode(PartitionBoundSpec);
    bound->strategy = PARTITION_STRATEGY_HASH;
    bound->modulus = static_cast<int>(slice.modulus);
    bound->remainder = static_cast<int>(slice.remainder);
    bound->location = -1;
    return CStringGetTextDatum(nodeToString(bound));
  });
}

// The target was created with its columns and checks marked as inherited.
void make_partition(Oid table, const Target& target) {
  pg_call(StoreSingleInheritance, target.relation, table, 1);
  const ObjectAddress child = address_of(RelationRelationId, target.relation);
  const ObjectAddress parent = address_of(RelationRelationId, table);
  pg_call(recordDependencyOn, &child, &parent, DEPENDENCY_AUTO);
  edit_class(target.relation, [&](SystemRow& row, FormData_pg_class& form) {
    row.set(Anum_pg_class_relpartbound, bound_of(target.slice));
    form.relispartition = true;
  });
  next_command();
}

void attach_index(Oid original, Oid constraint, const Target& target) {
  const auto index = OpenRelation::briefly(index_in_shard(original, target.id), AccessShareLock);
  pg_call(IndexSetParentIndex, index.get(), original);
  if (constraint == InvalidOid) return;
  const Oid own = pg_call(get_relation_idx_constraint_oid, target.relation, index->rd_id);
  pg_call(ConstraintSetParentConstraint, own, constraint, target.relation);
}

}  // namespace

void attach_targets(const PlannedTable& table) {
  std::map<Oid, Oid> constraint_of_index;
  for (const Oid index : indexes_of(table.table)) {
    constraint_of_index[index] = pg_call(get_relation_idx_constraint_oid, table.table, index);
  }
  const Arena arena;
  for (const Target& target : table.targets) {
    const AllocateIn in_arena(arena);
    make_partition(table.table, target);
    for (const auto& [index, constraint] : constraint_of_index) {
      attach_index(index, constraint, target);
    }
    clone_row_triggers(table.table, target);
    mirror_access(table.table, target.relation);
    arena.reset();
  }
  pg_call(SetRelationHasSubclass, table.table, true);
  pg_call(CacheInvalidateRelcacheByRelid, table.table);
  next_command();
}

void drop_shard(Oid shard) {
  std::set<Oid> pointing;
  for (const SystemRow& row : SystemRow::matching(
           DependRelationId, DependReferenceIndexId,
           {{Anum_pg_depend_refclassid, RelationRelationId}, {Anum_pg_depend_refobjid, shard}})) {
    const auto& link = row.as<FormData_pg_depend>();
    if (link.classid != ConstraintRelationId) continue;
    const auto& constraint = constraint_row(link.objid).as<FormData_pg_constraint>();
    if (constraint.confrelid == shard && constraint.conparentid != InvalidOid) {
      pointing.insert(link.objid);
    }
  }
  for (const Oid constraint : pointing) {
    // Otherwise the whole foreign key would have to go with it.
    pg_call(deleteDependencyRecordsForClass, ConstraintRelationId, constraint, ConstraintRelationId,
            DEPENDENCY_INTERNAL);
    next_command();
    drop_object(address_of(ConstraintRelationId, constraint));
  }
  drop_object(address_of(RelationRelationId, shard));
}

}  // namespace cleave::extension
