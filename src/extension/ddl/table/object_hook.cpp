// The server reports each object as it changes it, with the statement's locks held. That covers
// what no statement names: cascades, REASSIGN OWNED, a database-wide CLUSTER and the like.

#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/node/nodes.h"
#include "extension/ddl/carry/migration.h"
#include "extension/ddl/table/drop.h"
#include "extension/ddl/table/drop_extension.h"
#include "extension/ddl/table/early_refusal.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/job_guard.h"
#include "extension/ddl/table/node_guard.h"
#include "extension/ddl/table/site_changes.h"
#include "extension/ddl/table/validation.h"
#include "extension/ddl/table/version_guard.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// The fixed part of a system catalog's row, even one that the current command has just written.
template <class Form>
const Form* read_row(Oid catalog, Oid index, Oid id) {
  const OpenRelation table(catalog, AccessShareLock);
  HeapTuple row = pg_call([&] {
    ScanKeyData key;
    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(id));
    SysScanDesc rows = systable_beginscan(table.get(), index, true, SnapshotSelf, 1, &key);
    HeapTuple found = heap_copytuple(systable_getnext(rows));
    systable_endscan(rows);
    return found;
  });
  return row == nullptr ? nullptr : reinterpret_cast<const Form*>(GETSTRUCT(row));
}

// An index's table, or the relation itself.
Oid table_behind(Oid id) {
  const auto* index = read_row<FormData_pg_index>(IndexRelationId, IndexRelidIndexId, id);
  return index != nullptr ? index->indrelid : id;
}

void guard_constraint(Oid id) {
  const auto* row =
      read_row<FormData_pg_constraint>(ConstraintRelationId, ConstraintOidIndexId, id);
  if (row == nullptr) return;
  refuse_during_job(row->conrelid);
  refuse_during_job(row->confrelid);
}

// A statement trigger exists on the table alone, so the new shards need not know of it.
void guard_trigger(Oid id) {
  const auto* row = read_row<FormData_pg_trigger>(TriggerRelationId, TriggerOidIndexId, id);
  if (row != nullptr && TRIGGER_FOR_ROW(row->tgtype)) refuse_during_job(row->tgrelid);
}

void guard_default(Oid id) {
  const auto* row = read_row<FormData_pg_attrdef>(AttrDefaultRelationId, AttrDefaultOidIndexId, id);
  if (row != nullptr) refuse_during_job(row->adrelid);
}

void guard(ObjectAccessType event, Oid catalog, Oid id, const void* argument) {
  switch (catalog) {
    case RelationRelationId:
      if (event != OAT_POST_ALTER || !CarriedOver::covers(id)) refuse_during_job(table_behind(id));
      return;
    case ConstraintRelationId:
      return guard_constraint(id);
    case TriggerRelationId:
      return guard_trigger(id);
    case AttrDefaultRelationId:
      if (event == OAT_DROP) guard_default(id);
      return;
    case InheritsRelationId:
      refuse_during_job(id);
      return refuse_during_job(static_cast<const ObjectAccessPostAlter*>(argument)->auxiliary_id);
    default:
      return;
  }
}

void guard_on_worker(Oid catalog, Oid id) {
  if (catalog == RelationRelationId) refuse_behind_coordinator(table_behind(id));
}

// What the server drops for its own purposes, as when it retypes a column, a worker does too.
void tell(Migration& migration, ObjectAccessType event, Object object, int column,
          const void* argument) {
  if (event != OAT_DROP) {
    if (object.catalog == ConstraintRelationId) note_changed_constraint(object.id);
    if (!note_site_change(object)) migration.changes(object);
    return;
  }
  const int flags = static_cast<const ObjectAccessDrop*>(argument)->dropflags;
  if ((flags & PERFORM_DELETION_INTERNAL) == 0) migration.drops(object, column);
}

}  // namespace

void follow_object_change(const ObjectEvent& change) {
  if (change.type == OAT_TRUNCATE) pg_entry([&] { note_written_table(change.id); });
  const bool changes =
      change.type == OAT_POST_CREATE || change.type == OAT_POST_ALTER || change.type == OAT_DROP;
  if (!changes || is_cleaves_own_work()) return;
  pg_entry([&] {
    if (!extension_installed()) return;
    if (change.type == OAT_DROP) guard_extension_in_cascade();
    if (change.catalog == RelationRelationId && versions_differ()) {
      refuse_change_across_versions(table_behind(change.id));
    }
    if (!tables_in_jobs().empty()) guard(change.type, change.catalog, change.id, change.argument);
    if (is_changing_definitions() && this_node() != kCoordinator)
      guard_on_worker(change.catalog, change.id);
    if (Migration* migration = Migration::current())
      tell(*migration, change.type, {change.catalog, change.id}, change.column, change.argument);
    if (change.type == OAT_DROP && change.catalog == RelationRelationId && change.column == 0) {
      // The server's own drops are of temporary tables, and of what a rewrite leaves behind.
      const int flags = static_cast<const ObjectAccessDrop*>(change.argument)->dropflags;
      if ((flags & PERFORM_DELETION_INTERNAL) == 0) before_relation_is_dropped(change.id);
    }
  });
}

}  // namespace cleave::extension
