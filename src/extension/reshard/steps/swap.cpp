#include "extension/reshard/steps/swap.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/query/horizon/guard.h"
#include "extension/reshard/plan/table_facts.h"
#include "extension/reshard/record/shard_names.h"
#include "extension/reshard/steps/attach.h"
#include "extension/reshard/steps/convert.h"
#include "extension/reshard/steps/indexes.h"
#include "extension/reshard/steps/retired.h"
#include "extension/reshard/steps/workers.h"

extern "C" {
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

void add_foreign_key_locks(const PlannedTable& table, std::vector<NeededLock>& locks) {
  const auto relation = OpenRelation::briefly(table.table, AccessShareLock);
  for (int at = 0; relation->trigdesc != nullptr && at < relation->trigdesc->numtriggers; ++at) {
    const Trigger& trigger = relation->trigdesc->triggers[at];
    if (trigger.tgconstrrelid == InvalidOid) continue;
    // The constraint for a referenced shard is the other table's, and dropping it locks that.
    const bool loses_constraint =
        !table.is_plain() && pg_call(RI_FKey_trigger_type, trigger.tgfoid) == RI_TRIGGER_PK;
    locks.push_back(
        {trigger.tgconstrrelid, loses_constraint ? AccessExclusiveLock : AccessShareLock});
  }
}

void require_unused(Oid relation) {
  pg_call(CheckTableNotInUse, OpenRelation(relation, AccessExclusiveLock).get(), "reshape");
}

void restore_options(const PlannedTable& table) {
  const std::optional<Datum> options = options_datum(table.storage.options);
  for (const Target& target : table.targets) {
    pg_call(LockRelationOid, target.relation, AccessExclusiveLock);
    edit_class(target.relation, [&](SystemRow& row, FormData_pg_class&) {
      row.set(Anum_pg_class_reloptions, options);
    });
  }
  next_command();
}

// A shard that has moved gets its id and its names back, now that its source is gone.
void take_final_id(const PlannedTable& table, Target& target) {
  if (target.becomes == target.id) return;
  for (const Oid index : indexes_of(table.table)) {
    const std::string name = name_in_shard(relation_name(index), target.becomes);
    pg_call(RenameRelationInternal, index_in_shard(index, target.id), name.c_str(), true, true);
  }
  const std::string name = name_in_shard(relation_name(table.table), target.becomes);
  pg_call(RenameRelationInternal, target.relation, name.c_str(), true, false);
  next_command();
  target.id = target.becomes;
}

void swap_table(PlannedTable table) {
  require_unused(table.table);
  restore_options(table);
  if (table.is_plain()) {
    give_up_storage(table);
  } else if (this_node() != kCoordinator) {
    for (const Source& source : table.sources) retire_shard(table.table, source.relation);
  } else {
    for (const Source& source : table.sources) drop_shard(source.relation);
  }

  const std::optional<DistributedTable> before = find_distributed_table(table.table);
  if (!table.distribution) {
    set_partition_key(table.table, std::nullopt);
    return take_over_storage(table);
  }
  if (!before || before->distribution_column != table.distribution->column) {
    set_partition_key(table.table, table.distribution->column);
  }
  for (Target& target : table.targets) take_final_id(table, target);
  attach_targets(table);
}

// The new layout, as lists of SQL values.
struct Records {
  std::vector<Oid> tables;
  std::vector<Sql> distributions;
  std::vector<ShardId> old_shards;
  std::vector<Sql> new_shards;
  std::vector<Oid> old_horizons;
  std::vector<Oid> new_horizons;

  void add(const PlannedTable& table) {
    tables.push_back(table.table);
    for (const Source& source : table.sources) {
      if (source.shard) old_shards.push_back(*source.shard);
      if (source.relation != InvalidOid) old_horizons.push_back(source.relation);
    }
    if (table.moves_rows()) {
      old_horizons.push_back(table.table);
      new_horizons.push_back(table.table);
    }
    const std::optional<Distribution>& to = table.distribution;
    if (!to) return;
    const Sql key =
        to->column.empty() ? sql("'random', NULL") : sql("'hash', {}", Text{to->column});
    distributions.push_back(
        sql("({}, {}, {}, {})", table.table, key, to->colocation, to->default_group));
    for (const Target& target : table.targets) {
      const auto relation = table.holds_rows ? std::optional{target.relation} : std::nullopt;
      new_shards.push_back(sql("({}, {}, {}, {}, {}, {})", target.becomes, table.table, relation,
                               target.node, target.slice.modulus, target.slice.remainder));
      if (relation) new_horizons.push_back(*relation);
    }
  }

  void write() const {
    Session& catalog = catalog_session();
    catalog.execute(sql(
        "WITH shards AS (DELETE FROM cleave_internal.shard WHERE shard_id = ANY "
        "(ARRAY[{}]::int8[])),"
        " horizons AS (DELETE FROM cleave_internal.horizon WHERE relation = ANY (ARRAY[{}]::oid[]))"
        " DELETE FROM cleave_internal.distributed_table WHERE table_name = ANY (ARRAY[{}]::oid[])",
        old_shards, old_horizons, tables));
    if (!distributions.empty()) {
      catalog.execute(
          sql("INSERT INTO cleave_internal.distributed_table VALUES {}", distributions));
    }
    if (!new_shards.empty()) {
      catalog.execute(sql("INSERT INTO cleave_internal.shard VALUES {}", new_shards));
    }
    catalog.execute(sql(
        "INSERT INTO cleave_internal.horizon SELECT unnest(ARRAY[{}]::oid[]), pg_current_xact_id()",
        new_horizons));
  }
};

}  // namespace

std::vector<NeededLock> locks_for_swap(const Plan& plan) {
  std::vector<NeededLock> locks;
  for (const PlannedTable& table : plan) locks.push_back({table.table, AccessExclusiveLock});
  for (const PlannedTable& table : plan) {
    if (table.moves_rows()) add_foreign_key_locks(table, locks);
  }
  for (const PlannedTable& table : plan) {
    if (!table.moves_rows()) continue;
    for (const Source& source : table.sources) {
      locks.push_back({source.relation, AccessExclusiveLock});
      // Autovacuum works on a TOAST table without locking its owner.
      const Oid toast = describe(source.relation).reltoastrelid;
      if (toast != InvalidOid) locks.push_back({toast, AccessExclusiveLock});
    }
  }
  return locks;
}

void swap_tables(const Plan& plan) {
  const ActAs superuser = ActAs::superuser();
  const Arena arena;
  const AllocateIn in_arena(arena);
  Records records;
  for (const PlannedTable& table : plan) {
    if (table.moves_rows()) swap_table(table);
    // Cached plans of a parent name the shards of its partitions.
    pg_call(CacheInvalidateRelcacheByRelid, table.table);
    records.add(table);
  }
  records.write();
  next_command();
  drop_empty_shells(plan);
  note_own_cutover();
}

}  // namespace cleave::extension
