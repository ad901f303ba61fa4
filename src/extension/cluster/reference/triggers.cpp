#include "extension/cluster/reference/triggers.h"

#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/reference/changes.h"
#include "extension/pg/function.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

Oid reference_trigger_function() {
  return catalog_session().value<Oid>(
      sql("SELECT 'cleave_internal.reference_changed'::regproc::oid"));
}

std::vector<SystemRow> reference_triggers(Oid table) {
  std::vector<SystemRow> rows = SystemRow::matching(TriggerRelationId, TriggerRelidNameIndexId,
                                                    {{Anum_pg_trigger_tgrelid, table}});
  std::erase_if(rows, [function = reference_trigger_function()](const SystemRow& row) {
    return row.as<FormData_pg_trigger>().tgfoid != function;
  });
  return rows;
}

void add_reference_trigger(Oid table, std::int16_t events) {
  const Oid function = reference_trigger_function();
  pg_call([&] {
    CreateTrigStmt* statement = makeNode(CreateTrigStmt);
    statement->trigname = pstrdup("cleave_reference");
    statement->row = events != TRIGGER_TYPE_TRUNCATE;
    statement->timing = TRIGGER_TYPE_AFTER;
    statement->events = events;
    const ObjectAddress trigger =
        CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid,
                              function, InvalidOid, nullptr,
                              /*isInternal=*/true, /*in_partition=*/false, TRIGGER_FIRES_ALWAYS);
    // As a part of the table, the trigger is safe from DROP TRIGGER. But a cascade that reached it
    // from its function would drop the table.
    CommandCounterIncrement();
    deleteDependencyRecordsFor(TriggerRelationId, trigger.objectId, false);
    const ObjectAddress owner = address_of(RelationRelationId, table);
    recordDependencyOn(&trigger, &owner, DEPENDENCY_INTERNAL);
  });
  next_command();
}

}  // namespace

void mark_as_reference(Oid table) {
  catalog_session().execute(sql("INSERT INTO cleave_internal.reference_table VALUES ({})", table));
  add_reference_triggers(table);
}

std::vector<Oid> reference_tables_without_triggers() {
  std::vector<Oid> tables = catalog_session().values<Oid>(
      sql("SELECT table_name::oid FROM cleave_internal.reference_table ORDER BY 1"));
  std::erase_if(tables, [](Oid table) { return !reference_triggers(table).empty(); });
  return tables;
}

void add_reference_triggers(Oid table) {
  add_reference_trigger(table, TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
  add_reference_trigger(table, TRIGGER_TYPE_TRUNCATE);
}

void unmark_as_reference(Oid table) {
  for (const SystemRow& row : reference_triggers(table)) {
    const Oid trigger = row.as<FormData_pg_trigger>().oid;
    pg_call(deleteDependencyRecordsFor, TriggerRelationId, trigger, false);
    next_command();
    drop_object(address_of(TriggerRelationId, trigger));
  }
  delete_from_catalog(CatalogTable::reference_table, {0, table});
  next_command();
}

void keep_reference_triggers_enabled(Oid table) {
  for (const SystemRow& row : reference_triggers(table)) {
    char& enabled = row.as<FormData_pg_trigger>().tgenabled;
    if (std::exchange(enabled, TRIGGER_FIRES_ALWAYS) == TRIGGER_FIRES_ALWAYS) continue;
    pg_call(CacheInvalidateRelcacheByRelid, table);
    row.update();
  }
}

CLEAVE_FUNCTION(cleave_mark_copy) {
  mark_as_reference(call.oid(0));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_reference_changed) {
  const auto* event = reinterpret_cast<const TriggerData*>(call.info()->context);
  Relation table = event->tg_relation;
  if (this_node() != kCoordinator && !is_cleaves_own_work()) {
    throw Error(sqlstate::kWrongState, "cannot change \"{}\" on a worker",
                RelationGetRelationName(table))
        .with_detail("It is a copy of a reference table.")
        .with_hint("Connect to the coordinator.");
  }
  if (worker_nodes().empty()) return kVoid;
  if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event)) {
    // Another trigger may have put rows in already.
    refill_copies(table->rd_id);
  } else if (TRIGGER_FIRED_BY_INSERT(event->tg_event)) {
    note_reference_change(table, nullptr, event->tg_trigtuple);
  } else {
    note_reference_change(table, event->tg_trigtuple, event->tg_newtuple);
  }
  return kVoid;
}

}  // namespace cleave::extension
