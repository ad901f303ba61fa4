#include "extension/pg/system_row.h"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

SystemRow found(Oid catalog, HeapTuple copy, Oid object) {
  if (copy == nullptr) {
    throw Error(sqlstate::kUndefinedObject, "catalog {} has no row for OID {}", catalog, object);
  }
  return {catalog, copy};
}

SystemRow cached_row(Oid catalog, int cache, Oid object, Datum second_key = 0) {
  return found(catalog,
               pg_call(SearchSysCacheCopy, cache, ObjectIdGetDatum(object), second_key, 0, 0),
               object);
}

}  // namespace

std::vector<SystemRow> SystemRow::matching(Oid catalog, Oid index,
                                           std::initializer_list<Equals> all) {
  const auto table = OpenRelation::briefly(catalog, AccessShareLock);
  std::vector<ScanKeyData> keys;
  for (const Equals& each : all) {
    pg_call(ScanKeyInit, &keys.emplace_back(), each.column, BTEqualStrategyNumber, F_OIDEQ,
            ObjectIdGetDatum(each.value));
  }
  SysScanDesc scan = pg_call(systable_beginscan, table.get(), index, index != InvalidOid, nullptr,
                             keys.size(), keys.data());
  std::vector<SystemRow> rows;
  while (HeapTuple row = pg_call(systable_getnext, scan)) {
    rows.emplace_back(catalog, pg_call(heap_copytuple, row));
  }
  pg_call(systable_endscan, scan);
  return rows;
}

std::optional<Datum> SystemRow::get(AttrNumber column) const {
  const auto table = OpenRelation::briefly(catalog_, AccessShareLock);
  bool is_null = false;
  const Datum value = pg_call(heap_getattr, tuple_, column, table->rd_att, &is_null);
  if (is_null) return std::nullopt;
  return value;
}

void SystemRow::set(AttrNumber column, std::optional<Datum> value) {
  const auto table = OpenRelation::briefly(catalog_, AccessShareLock);
  int number = column;
  Datum datum = value.value_or(0);
  bool is_null = !value;
  tuple_ = pg_call(heap_modify_tuple_by_cols, tuple_, table->rd_att, 1, &number, &datum, &is_null);
}

void SystemRow::update() const {
  const OpenRelation table(catalog_, RowExclusiveLock);
  ItemPointerData place = tuple_->t_self;
  pg_call(CatalogTupleUpdate, table.get(), &place, tuple_);
}

void SystemRow::insert() const {
  const OpenRelation table(catalog_, RowExclusiveLock);
  pg_call(CatalogTupleInsert, table.get(), tuple_);
}

SystemRow class_row(Oid relation) { return cached_row(RelationRelationId, RELOID, relation); }

SystemRow index_row(Oid index) { return cached_row(IndexRelationId, INDEXRELID, index); }

SystemRow column_row(Oid relation, AttrNumber column) {
  return cached_row(AttributeRelationId, ATTNUM, relation, Int16GetDatum(column));
}

SystemRow constraint_row(Oid constraint) {
  return cached_row(ConstraintRelationId, CONSTROID, constraint);
}

void edit_class(Oid relation, const std::function<void(SystemRow&, FormData_pg_class&)>& change) {
  const OpenRelation pg_class(RelationRelationId, RowExclusiveLock);
  SystemRow row =
      found(RelationRelationId,
            pg_call(SearchSysCacheLockedCopy1, RELOID, ObjectIdGetDatum(relation)), relation);
  ItemPointerData place = row.tuple()->t_self;
  // SystemRow::set() moves the row, so the fixed part is edited in a copy.
  FormData_pg_class form{};
  memcpy(&form, GETSTRUCT(row.tuple()), CLASS_TUPLE_SIZE);
  change(row, form);
  memcpy(GETSTRUCT(row.tuple()), &form, CLASS_TUPLE_SIZE);
  row.update();
  pg_call(UnlockTuple, pg_class.get(), &place, InplaceUpdateTupleLock);
}

void next_command() { pg_call(CommandCounterIncrement); }

// From PostgreSQL 17 on, pg_upgrade makes the row type of a job's scratch table a member of the
// extension too. The server would then drop the extension with the table.
void drop_object(ObjectAddress object) {
  pg_call(performDeletion, &object, DROP_RESTRICT,
          PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY | PERFORM_DELETION_SKIP_EXTENSIONS);
  next_command();
}

}  // namespace cleave::extension
