#include "extension/reshard/steps/indexes.h"

#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/shard_names.h"
#include "extension/reshard/rows/row_index.h"
#include "extension/reshard/steps/statistics.h"

extern "C" {
#include "access/attmap.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

struct Blueprint {
  Oid original;
  // The source's own copy of it, if there is a source.
  Oid model;
  IndexStmt* statement;
};

// Holds its locks for a moment only, so that TRUNCATE does not wait for an index build.
std::vector<Blueprint> draw(const PlannedTable& table, const Target& target) {
  const auto parent = OpenRelation::briefly(table.table, AccessShareLock);
  const auto model = OpenRelation::briefly(table.model(), AccessShareLock);
  const auto shard = OpenRelation::briefly(target.relation, AccessShareLock);
  AttrMap* numbers = pg_call(numbers_by_name, shard->rd_att, parent->rd_att);
  std::vector<Blueprint> blueprints;
  for (const Oid id : indexes_of(table.table)) {
    if (index_in_shard(id, target.id) != InvalidOid) continue;
    const auto index = OpenRelation::briefly(id, AccessShareLock);
    IndexStmt* statement = pg_call(generateClonedIndexStmt, nullptr, index.get(), numbers, nullptr);
    statement->idxname = pg_call(pstrdup, name_in_shard(relation_name(id), target.id).c_str());
    blueprints.push_back(
        {id, table.model() == table.table ? id : pg_call(index_get_partition, model.get(), id),
         statement});
  }
  return blueprints;
}

void copy_marks(const PlannedTable& table, const Blueprint& blueprint, Oid index) {
  const SystemRow row = index_row(index);
  auto& form = row.as<FormData_pg_index>();
  form.indisreplident = index_row(blueprint.original).as<FormData_pg_index>().indisreplident;
  form.indisclustered = relation_name(blueprint.original) == table.storage.clustered_on;
  if (form.indisreplident || form.indisclustered) row.update();
  copy_column_settings(blueprint.original, index);
  copy_statistics(blueprint.model, index);
}

}  // namespace

std::vector<Oid> indexes_of(Oid table) {
  return oids_of(
      pg_call(RelationGetIndexList, OpenRelation::briefly(table, AccessShareLock).get()));
}

void build_indexes(const PlannedTable& table, const Target& target) {
  // On a worker, this waits for a chunk, or an earlier build, that is still only prepared.
  pg_call(LockRelationOid, target.relation, ShareRowExclusiveLock);
  const Arena arena;
  const AllocateIn in_arena(arena);
  // DefineIndex() looks names up as this role, and runs all expressions as the table's owner.
  const ActAs superuser(BOOTSTRAP_SUPERUSERID, table.search_path);
  set_locally("default_tablespace", "");
  if (table.targets.size() > 1) set_locally("max_parallel_maintenance_workers", "0");
  for (const Blueprint& blueprint : draw(table, target)) {
    const Oid index =
        pg_call(define_index, target.relation, blueprint.statement, InvalidOid, /*checks=*/false);
    next_command();
    copy_marks(table, blueprint, index);
  }
  record_size(target.relation);
  copy_statistics(table.model(), target.relation);
  if (table.sources.empty()) run_ddl(sql("ANALYZE {}", qualified_name(target.relation)));
  if (is_here(target.node)) return;
  const auto rows = NodeSession(target.node)
                        .value<float>(sql("SELECT cleave_internal.build_indexes({}::regclass)",
                                          regclass_text(target.relation)));
  edit_class(target.relation, [&](SystemRow&, FormData_pg_class& form) { form.reltuples = rows; });
  next_command();
}

void build_lookup_index(const PlannedTable& table, const Target& target) {
  if (is_here(target.node)) {
    lookup_index(table, target, Encoding::portable);
  } else {
    NodeSession(target.node)
        .execute(sql("SELECT cleave_internal.build_lookup_index({}::regclass)",
                     regclass_text(target.relation)));
  }
}

}  // namespace cleave::extension
