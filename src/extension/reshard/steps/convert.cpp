#include "extension/reshard/steps/convert.h"

#include "extension/cluster/random/key.h"
#include "extension/pg/names.h"
#include "extension/pg/system_row.h"
#include "extension/pg/tuple/values.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/shard_names.h"
#include "extension/reshard/steps/create_target.h"
#include "extension/reshard/steps/indexes.h"
#include "extension/reshard/steps/statistics.h"

extern "C" {
#include "access/multixact.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_shdepend.h"
#include "catalog/storage.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// The files go at commit, after the locks are released.
void drop_files(Oid id) {
  const OpenRelation relation(id, AccessExclusiveLock);
  pg_call(CheckTableForSerializableConflictIn, relation.get());
  pg_call(RelationDropStorage, relation.get());
  // Only a relation without files records that it needs its tablespace.
  if (const Oid tablespace = relation->rd_rel->reltablespace; tablespace != InvalidOid) {
    pg_call(recordDependencyOnTablespace, RelationRelationId, id, tablespace);
  }
}

// changeDependencyOnTablespace() would also forget the relation's owner and grantees.
void forget_tablespace(Oid id) {
  const OpenRelation pg_shdepend(SharedDependRelationId, RowExclusiveLock);
  for (const SystemRow& row :
       SystemRow::matching(SharedDependRelationId, SharedDependDependerIndexId,
                           {{Anum_pg_shdepend_dbid, MyDatabaseId},
                            {Anum_pg_shdepend_classid, RelationRelationId},
                            {Anum_pg_shdepend_objid, id}})) {
    if (row.as<FormData_pg_shdepend>().deptype == SHARED_DEPENDENCY_TABLESPACE) {
      pg_call(CatalogTupleDelete, pg_shdepend.get(), &row.tuple()->t_self);
    }
  }
}

// A partitioned table's foreign keys are inherited; a plain table's are not.
void mark_foreign_keys(Oid table, bool partitioned) {
  for (const SystemRow& row :
       SystemRow::matching(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                           {{Anum_pg_constraint_conrelid, table}})) {
    auto& form = row.as<FormData_pg_constraint>();
    if (form.contype != CONSTRAINT_FOREIGN || form.conparentid != InvalidOid) continue;
    form.connoinherit = !partitioned;
    row.update();
  }
}

void set_clustered(Oid index, bool clustered) {
  const SystemRow row = index_row(index);
  if (std::exchange(row.as<FormData_pg_index>().indisclustered, clustered) != clustered)
    row.update();
}

// The server takes a key to be immutable, and keeps it when it rebuilds the entry of a table that
// is new in this transaction. So the key must be cleared here, and a rollback could not restore it.
void forget_cached_key(Relation table) {
  const SubTransactionId born = std::max(table->rd_createSubid, new_files_since(table));
  const bool had_key = pg_call(SearchSysCacheExists, PARTRELID, table->rd_id, 0, 0, 0);
  if (had_key && born != InvalidSubTransactionId && born < GetCurrentSubTransactionId()) {
    throw Error(sqlstate::kActiveTransaction,
                "cannot change the distribution column of \"{}\" here",
                RelationGetRelationName(table))
        .with_detail("The table is new in this transaction, and a savepoint was set since.")
        .with_hint("Release the savepoint, or commit first.");
  }
  table->rd_partkey = nullptr;
  if (MemoryContext memory = std::exchange(table->rd_partkeycxt, nullptr))
    MemoryContextDelete(memory);
}

void remove_partition_key(Oid table) {
  pg_call(RemovePartitionKeyByRelId, table);
  const OpenRelation pg_depend(DependRelationId, RowExclusiveLock);
  for (const SystemRow& row : SystemRow::matching(
           DependRelationId, DependDependerIndexId,
           {{Anum_pg_depend_classid, RelationRelationId}, {Anum_pg_depend_objid, table}})) {
    const auto& link = row.as<FormData_pg_depend>();
    const bool on_key_part = link.objsubid == 0 && (link.refclassid == OperatorClassRelationId ||
                                                    link.refclassid == CollationRelationId ||
                                                    link.refclassid == ProcedureRelationId);
    const bool of_key_column = link.deptype == DEPENDENCY_INTERNAL && link.objsubid != 0;
    // A random key names its own table.
    const bool on_itself = link.deptype == DEPENDENCY_INTERNAL &&
                           link.refclassid == RelationRelationId && link.refobjid == table;
    if (on_key_part || of_key_column || on_itself) {
      pg_call(CatalogTupleDelete, pg_depend.get(), &row.tuple()->t_self);
    }
  }
}

void adopt_files(Oid heir, Oid donor, char kind, std::vector<FileLocator>& kept) {
  const FormData_pg_class storage = describe(donor);
  kept.push_back(files_of(OpenRelation(donor, AccessExclusiveLock).get()));
  pg_call(LockRelationOid, heir, AccessExclusiveLock);
  forget_tablespace(heir);
  edit_class(heir, [&](SystemRow&, FormData_pg_class& form) {
    form.relkind = kind;
    form.relhassubclass = false;
    form.relam = storage.relam;
    form.relfilenode = storage.relfilenode;
    form.reltablespace = storage.reltablespace;
    form.reltoastrelid = storage.reltoastrelid;
    form.relfrozenxid = storage.relfrozenxid;
    form.relminmxid = storage.relminmxid;
    form.relpages = storage.relpages;
    form.reltuples = storage.reltuples;
    form.relallvisible = storage.relallvisible;
    copy_frozen_pages(storage, form);
  });
  next_command();
  const OpenRelation relation(heir, NoLock);
  pg_call(assume_new_files, relation.get());
  copy_statistics(donor, heir);
}

void adopt_toast_table(Oid heir, Oid donor) {
  const Oid toast = describe(donor).reltoastrelid;
  if (toast == InvalidOid) return;
  edit_class(donor, [](SystemRow&, FormData_pg_class& form) { form.reltoastrelid = InvalidOid; });
  pg_call(changeDependencyFor, RelationRelationId, toast, RelationRelationId, donor, heir);
  const std::string name = fmt::format("pg_toast_{}", heir);
  const std::string index_name = name + "_index";
  pg_call(RenameRelationInternal, indexes_of(toast).at(0), index_name.c_str(), true, true);
  pg_call(RenameRelationInternal, toast, name.c_str(), true, false);
  next_command();
}

}  // namespace

void give_up_storage(const PlannedTable& table) {
  const Oid toast = describe(table.table).reltoastrelid;
  const std::vector<Oid> indexes = indexes_of(table.table);
  const char identity = own_replica_identity(table);
  pg_call(RelationClearMissing, OpenRelation(table.table, NoLock).get());
  file_statistics_as(/*partitioned=*/true, table.table);
  mark_foreign_keys(table.table, /*partitioned=*/true);

  for (const Oid index : indexes) {
    drop_files(index);
    set_clustered(index, false);
    pg_call(RemoveStatistics, index, 0);
    edit_class(index, [](SystemRow&, FormData_pg_class& form) {
      form.relkind = RELKIND_PARTITIONED_INDEX;
      form.relfilenode = InvalidOid;
      form.relpages = 0;
      form.reltuples = 0;
    });
  }
  drop_files(table.table);
  edit_class(table.table, [&](SystemRow& row, FormData_pg_class& form) {
    // A dump of a partitioned table with storage options does not restore.
    row.set(Anum_pg_class_reloptions, std::nullopt);
    form.relkind = RELKIND_PARTITIONED_TABLE;
    form.relreplident = identity;
    form.relam = form.relfilenode = form.reltoastrelid = InvalidOid;
    form.relfrozenxid = InvalidTransactionId;
    form.relminmxid = InvalidMultiXactId;
    form.relpages = -1;
    form.relallvisible = 0;
    copy_frozen_pages({}, form);
  });
  if (toast != InvalidOid) pg_call(deleteDependencyRecordsFor, RelationRelationId, toast, false);
  next_command();
  if (toast != InvalidOid) drop_object(address_of(RelationRelationId, toast));
}

void set_partition_key(Oid table, const std::optional<std::string>& column) {
  const OpenRelation relation(table, NoLock);
  forget_cached_key(relation.get());
  if (pg_call(SearchSysCacheExists, PARTRELID, table, 0, 0, 0)) remove_partition_key(table);
  if (column && column->empty()) {
    store_random_key(relation.get());
  } else if (column) {
    const FormData_pg_attribute* key =
        TupleDescAttr(relation->rd_att, column_named(*column, relation->rd_att));
    AttrNumber number = key->attnum;
    Oid collation = key->attcollation;
    Oid operators = pg_call(GetDefaultOpClass, key->atttypid, HASH_AM_OID);
    pg_call(StorePartitionKey, relation.get(), PARTITION_STRATEGY_HASH, 1, &number, nullptr,
            &operators, &collation);
  }
  next_command();
}

void take_over_storage(const PlannedTable& table) {
  const Target& donor = table.targets.front();
  std::vector<FileLocator> kept;
  file_statistics_as(/*partitioned=*/false, table.table);
  mark_foreign_keys(table.table, /*partitioned=*/false);
  for (const Oid index : indexes_of(table.table)) {
    const Oid built = index_in_shard(index, donor.id);
    set_clustered(index, index_row(built).as<FormData_pg_index>().indisclustered);
    adopt_files(index, built, RELKIND_INDEX, kept);
  }
  adopt_files(table.table, donor.relation, RELKIND_RELATION, kept);
  edit_class(table.table, [&](SystemRow& row, FormData_pg_class&) {
    row.set(Anum_pg_class_reloptions, class_row(donor.relation).get(Anum_pg_class_reloptions));
  });
  adopt_toast_table(table.table, donor.relation);
  // Autovacuum goes by these counters.
  pg_call(pgstat_copy_relation_stats, OpenRelation(table.table, NoLock).get(),
          OpenRelation(donor.relation, NoLock).get());

  next_command();
  drop_object(address_of(RelationRelationId, donor.relation));
  for (const FileLocator& files : kept) pg_call(RelationPreserveStorage, files, /*atCommit=*/true);
}

}  // namespace cleave::extension
