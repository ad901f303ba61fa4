#include "extension/catalog/scan.h"

#include <array>

#include "core/base/version.h"
#include "extension/catalog/versions.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_index.h"
#include "catalog/pg_namespace.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

constexpr std::array kTableNames{"distributed_table", "shard",         "horizon", "job_table",
                                 "job_source",        "job_target",    "node",    "membership",
                                 "reference_table",   "commit_record", "hold",    "published_as"};

struct Location {
  Oid schema = InvalidOid;
  std::array<Oid, kTableNames.size()> tables{};
  // The extension's, unless it is the library's.
  std::optional<std::string> other_version{};

  bool complete() const { return std::ranges::count(tables, InvalidOid) == 0; }
};

std::uint64_t version = 1;
std::uint64_t location_version = 0;
Location location;

void on_relation_change(Datum /*unused*/, Oid relation) {
  const bool being_created = location.schema != InvalidOid && !location.complete();
  const bool being_located = location_version != version;
  if (relation == InvalidOid || relation == ExtensionRelationId || being_created || being_located ||
      std::ranges::count(location.tables, relation) != 0) {
    ++version;
  }
}

void on_schema_change(Datum /*unused*/, int /*cache*/, std::uint32_t /*hash*/) { ++version; }

// A schema of this name that an ordinary role made is not cleave's, and is never read.
Oid find_schema() {
  HeapTuple row = SearchSysCache1(NAMESPACENAME, CStringGetDatum("cleave_internal"));
  if (row == nullptr) return InvalidOid;
  const auto* schema = reinterpret_cast<Form_pg_namespace>(GETSTRUCT(row));
  const Oid id = schema->oid;
  const Oid owner = schema->nspowner;
  ReleaseSysCache(row);
  return superuser_arg(owner) ? id : InvalidOid;
}

const Location& locate() {
  static bool listening = false;
  if (!listening) {
    listen_to_relation_changes(on_relation_change);
    pg_call(CacheRegisterSyscacheCallback, NAMESPACEOID, on_schema_change, Datum{0});
    listening = true;
  }
  while (location_version != version) {
    const std::uint64_t seen = version;
    // pg_upgrade rebuilds every object just as it was, so no hook may act on one.
    Location found{.schema = IsBinaryUpgrade ? InvalidOid : pg_call(find_schema)};
    for (std::size_t at = 0; found.schema != InvalidOid && at < kTableNames.size(); ++at) {
      found.tables.at(at) = pg_call(get_relname_relid, kTableNames.at(at), found.schema);
    }
    if (found.schema != InvalidOid) found.other_version = read_extension_version();
    if (found.other_version == cleave::version()) found.other_version.reset();
    location = found;
    location_version = seen;
  }
  return location;
}

Oid index_starting_with(Relation table, AttrNumber column) {
  for (const Oid index : oids_of(pg_call(RelationGetIndexList, table))) {
    const bool leads = pg_call([&] {
      HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
      const auto* form = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));
      const bool usable = form->indisvalid && form->indkey.values[0] == column;
      ReleaseSysCache(row);
      return usable;
    });
    if (leads) return index;
  }
  return InvalidOid;
}

// No release moves, retypes or redefines a column of these tables, or drops one of them, because a
// decoder reads the catalog as it was before an update. So an earlier release's can be read, with
// the tables that it lacks taken as empty. A later one's tells which tables are cleave's, but is
// not enough to decode by.
bool is_readable(const Location& catalog, Oid table) {
  if (!catalog.other_version) return catalog.complete();
  if (is_newer_version(*catalog.other_version) &&
      (table == InvalidOid || HistoricSnapshotActive())) {
    throw version_mismatch(*catalog.other_version);
  }
  return table != InvalidOid;
}

// Empty if there is no such table to read.
std::optional<Oid> lock_table(CatalogTable which, LOCKMODE lock) {
  const Oid id = locate().tables.at(static_cast<std::size_t>(which));
  if (!is_readable(location, id)) return std::nullopt;
  // The lock may have had to wait for DROP EXTENSION.
  pg_call(LockRelationOid, id, lock);
  if (locate().tables.at(static_cast<std::size_t>(which)) != id) return std::nullopt;
  return id;
}

void scan(CatalogTable which, std::optional<OidColumnIs> filter, LOCKMODE lock,
          const std::function<void(Relation, HeapTuple)>& visit, Snapshot snapshot = nullptr) {
  const std::optional<Oid> id = lock_table(which, lock);
  if (!id) return;
  const OpenRelation table(*id, NoLock);
  ScanKeyData key{};
  Oid index = InvalidOid;
  if (filter) {
    const auto column = static_cast<AttrNumber>(filter->column + 1);
    pg_call(ScanKeyInit, &key, column, BTEqualStrategyNumber, F_OIDEQ,
            ObjectIdGetDatum(filter->value));
    // An index that was rebuilt concurrently lacks the old rows that a decoder must find.
    if (!HistoricSnapshotActive()) index = index_starting_with(table.get(), column);
  }
  SysScanDesc rows = pg_call(systable_beginscan, table.get(), index, index != InvalidOid, snapshot,
                             filter ? 1 : 0, &key);
  while (HeapTuple row = pg_call(systable_getnext, rows)) visit(table.get(), row);
  pg_call(systable_endscan, rows);
}

CatalogRow columns_of(Relation relation, HeapTuple tuple) {
  TupleDesc columns = RelationGetDescr(relation);
  CatalogRow row(columns->natts);
  for (int column = 0; column < columns->natts; ++column) {
    bool is_null = false;
    const Datum value = pg_call(heap_getattr, tuple, column + 1, columns, &is_null);
    if (!is_null) row[column] = value;
  }
  return row;
}

}  // namespace

bool extension_installed() { return locate().complete() || versions_differ(); }

bool versions_differ() { return locate().other_version.has_value(); }

void require_same_versions() {
  if (versions_differ()) throw version_mismatch(*location.other_version);
}

bool is_catalog_relation(Oid relation) {
  const Oid schema = locate().schema;
  return schema != InvalidOid && pg_call(get_rel_namespace, relation) == schema;
}

std::uint64_t catalog_version() {
  locate();
  return version;
}

void scan_catalog(CatalogTable table, std::optional<OidColumnIs> filter,
                  const std::function<void(const CatalogRow&)>& visit) {
  scan(table, filter, AccessShareLock,
       [&](Relation relation, HeapTuple tuple) { visit(columns_of(relation, tuple)); });
}

void scan_catalog_together(const std::vector<TableVisit>& visits) {
  // The locks come first, because a table that was rewritten looks empty to an earlier snapshot.
  std::optional<Oid> any;
  for (const TableVisit& each : visits) {
    if (const std::optional<Oid> id = lock_table(each.table, AccessShareLock)) any = id;
  }
  if (!any) return;
  Snapshot snapshot = pg_call(RegisterSnapshot, pg_call(GetCatalogSnapshot, *any));
  for (const TableVisit& each : visits) {
    scan(
        each.table, std::nullopt, AccessShareLock,
        [&](Relation relation, HeapTuple tuple) { each.visit(columns_of(relation, tuple)); },
        snapshot);
  }
  pg_call(UnregisterSnapshot, snapshot);
}

void scan_catalog_uncommitted(CatalogTable table,
                              const std::function<void(const CatalogRow&)>& visit) {
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  scan(
      table, std::nullopt, AccessShareLock,
      [&](Relation relation, HeapTuple tuple) { visit(columns_of(relation, tuple)); }, &dirty);
}

void append_to_catalog(CatalogTable table, std::vector<Datum> row) {
  const InternalWrites internal;
  const OpenRelation relation(locate().tables.at(static_cast<std::size_t>(table)),
                              RowExclusiveLock);
  const auto nulls = std::make_unique<bool[]>(row.size());
  pg_call([&] {
    CatalogTupleInsert(relation.get(), heap_form_tuple(relation->rd_att, row.data(), nulls.get()));
  });
}

void delete_from_catalog(CatalogTable table, OidColumnIs filter) {
  const InternalWrites internal;
  scan(table, filter, RowExclusiveLock, [](Relation relation, HeapTuple tuple) {
    pg_call(CatalogTupleDelete, relation, &tuple->t_self);
    pg_call(CacheInvalidateRelcache, relation);
  });
}

}  // namespace cleave::extension
