#include "extension/ddl/table/layout_guard.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/cluster/random/key.h"
#include "extension/ddl/table/restore.h"
#include "extension/pg/names.h"
#include "extension/pg/version.h"

namespace cleave::extension {
namespace {

[[noreturn]] void refuse_on_shard(const Shard& shard, std::string_view property) {
  const std::string table = relation_name(shard.table);
  throw Error(sqlstate::kWrongObjectType, "cannot change the {} of shard \"{}\"", property,
              relation_name(shard.relation))
      .with_detail("A shard has the {} of its table, \"{}\".", property, table)
      .with_hint("Alter \"{}\" instead.", table);
}

void guard_shard(const AlterTableCmd* action, const Shard& shard) {
  switch (action->subtype) {
    case AT_ChangeOwner:
      refuse_on_shard(shard, "owner");
    case AT_SetUnLogged:
      refuse_on_shard(shard, "persistence");
    case AT_SetAccessMethod:
      refuse_on_shard(shard, "access method");
    case AT_ReplicaIdentity:
      if (!restores_identity(action, shard.relation)) refuse_on_shard(shard, "replica identity");
      return;
    default:
      return;
  }
}

void guard_column(const AlterTableCmd* action, const DistributedTable& table) {
  if (action->name != table.distribution_column) return;
  throw Error(sqlstate::kNotSupported, "cannot {} distribution column \"{}\" of \"{}\"",
              action->subtype == AT_DropColumn ? "drop" : "change the type of", action->name,
              relation_name(table.table))
      .with_detail("Its values decide which shard holds each row.")
      .with_hint(
          "First choose another column with alter_distributed_table(), or call "
          "undistribute_table().");
}

[[noreturn]] void refuse_storage(Oid table, std::string_view change) {
  throw Error(sqlstate::kNotSupported, "cannot {} distributed table \"{}\"", change,
              relation_name(table))
      .with_detail("Shards are logged heap tables, so that a job can follow their changes.")
      .with_hint("Call undistribute_table() first.");
}

void guard_detach(const AlterTableCmd* action) {
  const auto shard = find_shard(find_relation(castNode(PartitionCmd, action->def)->name));
  if (!shard) return;
  throw Error(sqlstate::kWrongObjectType, "cannot detach shard \"{}\"",
              relation_name(shard->relation))
      .with_detail("It holds a share of the rows of \"{}\".", relation_name(shard->table))
      .with_hint("Use cleave.merge_shards() to have fewer shards, or undistribute_table().");
}

// Its shards check no bounds, so they would not check those of a parent either.
void guard_attach(const AlterTableCmd* action) {
  const Oid table = find_relation(castNode(PartitionCmd, action->def)->name);
  if (!has_random_key(table)) return;
  throw Error(sqlstate::kNotSupported, "cannot make \"{}\" a partition", relation_name(table))
      .with_detail("It is distributed randomly.")
      .with_hint("Call undistribute_table() first.");
}

void guard_constraint(const AlterTableCmd* action, Oid table) {
  if (!IsA(action->def, Constraint) || !is_exclusion(castNode(Constraint, action->def))) return;
  throw Error(sqlstate::kNotSupported, "cannot add an exclusion constraint to \"{}\"",
              relation_name(table))
      .with_detail("It cannot be enforced across shards.")
      .with_hint("Use a unique constraint, or call undistribute_table() first.");
}

void guard_table(const AlterTableCmd* action, const DistributedTable& table) {
  switch (action->subtype) {
    case AT_DropColumn:
    case AT_AlterColumnType:
      return guard_column(action, table);
    case AT_AddConstraint:
      return guard_constraint(action, table.table);
    case AT_AttachPartition:
      return refuse_partition_beside_shards(table.table);
    case AT_DetachPartition:
      return guard_detach(action);
    case AT_SetUnLogged:
      if (table.holds_shards) refuse_storage(table.table, "turn off logging for");
      return;
    case AT_SetAccessMethod:
      if (table.holds_shards && leaves_heap(action)) {
        refuse_storage(table.table, "change the access method of");
      }
      return;
    default:
      return;
  }
}

}  // namespace

bool leaves_heap(const AlterTableCmd* action) {
  return action->subtype == AT_SetAccessMethod &&
         strcmp(action->name != nullptr ? action->name : default_table_access_method, "heap") != 0;
}

void refuse_to_break_layout(const AlterTableCmd* action, Oid relation) {
  if (action->subtype == AT_AttachPartition) guard_attach(action);
  if (const auto shard = find_shard(relation)) guard_shard(action, *shard);
  if (const auto table = find_distributed_table(relation)) guard_table(action, *table);
}

void refuse_to_move_shard(Oid relation) {
  if (const auto shard = find_shard(relation)) refuse_on_shard(*shard, "schema");
}

void refuse_partition_beside_shards(Oid relation) {
  if (!holds_shards(relation)) return;
  throw Error(sqlstate::kWrongObjectType, "cannot add a partition to distributed table \"{}\"",
              relation_name(relation))
      .with_detail("Its partitions are its shards, which cover every row already.")
      .with_hint("Use cleave.split_shard() to have more shards, or INSERT to add rows.");
}

}  // namespace cleave::extension
