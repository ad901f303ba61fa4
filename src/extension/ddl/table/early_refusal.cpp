#include "extension/ddl/table/early_refusal.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/ddl/table/job_guard.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/pg_trigger.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

void refuse_named(const RangeVar* name) { refuse_during_job(find_own_relation(name)); }

// These change only the table's own catalog rows, which outlast the cutover.
bool is_carried_over(AlterTableType action) {
  switch (action) {
    case AT_EnableRowSecurity:
    case AT_DisableRowSecurity:
    case AT_ForceRowSecurity:
    case AT_NoForceRowSecurity:
    case AT_EnableRule:
    case AT_EnableAlwaysRule:
    case AT_EnableReplicaRule:
    case AT_DisableRule:
      return true;
    default:
      return false;
  }
}

// The second table that an action locks, if any.
const RangeVar* other_table(const AlterTableCmd* action) {
  const Node* argument = action->def;
  if (argument == nullptr) return nullptr;
  if (IsA(argument, RangeVar)) return castNode(RangeVar, argument);
  if (IsA(argument, PartitionCmd)) return castNode(PartitionCmd, argument)->name;
  if (IsA(argument, Constraint)) return castNode(Constraint, argument)->pktable;
  return nullptr;
}

// The name is the table's, with the trigger's after it.
void refuse_drop_trigger(const List* name) {
  const List* table_name =
      pg_call([&] { return list_truncate(list_copy(name), list_length(name) - 1); });
  const Oid id = find_own_relation(as_relation_name(table_name));
  if (!job_using(id)) return;
  const OpenRelation table(id, AccessShareLock);
  const TriggerDesc* triggers = table->trigdesc;
  for (int at = 0; triggers != nullptr && at < triggers->numtriggers; ++at) {
    const Trigger& trigger = triggers->triggers[at];
    if (strcmp(trigger.tgname, strVal(llast(name))) == 0 && TRIGGER_FOR_ROW(trigger.tgtype)) {
      refuse_during_job(id);
    }
  }
}

void refuse_drop(const DropStmt* command) {
  switch (command->removeType) {
    case OBJECT_TABLE:
    case OBJECT_INDEX:
      for (const List* name : nodes_of<List>(command->objects)) {
        refuse_named(as_relation_name(name));
      }
      break;
    case OBJECT_TRIGGER:
      std::ranges::for_each(nodes_of<List>(command->objects), refuse_drop_trigger);
      break;
    case OBJECT_PUBLICATION:
      for (const String* name : nodes_of<String>(command->objects)) {
        refuse_during_job_on_publication(name->sval);
      }
      break;
    default:
      break;
  }
}

void refuse_rename(const RenameStmt* command) {
  switch (command->renameType) {
    case OBJECT_SCHEMA:
      return refuse_during_job_on_schema(command->subname);
    case OBJECT_PUBLICATION:
      return refuse_during_job_on_publication(strVal(command->object));
    case OBJECT_POLICY:
    case OBJECT_RULE:
      return;
    default:
      return refuse_named(command->relation);
  }
}

void refuse_vacuum(const VacuumStmt* command) {
  if (!is_on(command->options, "full")) return;
  for (const VacuumRelation* each : nodes_of<VacuumRelation>(command->rels)) {
    refuse_during_job(find_maintained_relation(each->relation));
  }
  if (command->rels != NIL) return;
  for (const TableInJob& busy : tables_in_jobs()) {
    if (pg_call(may_maintain, busy.table)) refuse_during_job(busy.table);
  }
}

void refuse_truncate(const TruncateStmt* command) {
  for (const RangeVar* name : nodes_of<RangeVar>(command->relations)) {
    const Oid relation = find_relation(name);
    if (is_scratch_relation(relation)) refuse_during_job(relation);
  }
}

Oid carried_over = InvalidOid;

}  // namespace

CarriedOver::CarriedOver(const AlterTableStmt* command, Oid relation) : outer_(carried_over) {
  const bool whole = std::ranges::all_of(nodes_of<AlterTableCmd>(command->cmds), is_carried_over,
                                         &AlterTableCmd::subtype);
  carried_over = whole ? relation : InvalidOid;
}

CarriedOver::~CarriedOver() { carried_over = outer_; }

bool CarriedOver::covers(Oid relation) { return relation == carried_over; }

void refuse_alter_table(const AlterTableStmt* command, Oid relation) {
  if (relation == InvalidOid || tables_in_jobs().empty()) return;
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (is_carried_over(action->subtype)) continue;
    refuse_during_job(relation);
    refuse_during_job(find_relation(other_table(action)));
    if (action->subtype == AT_AddColumn || action->subtype == AT_DropColumn) {
      refuse_during_job_on_type(pg_call(get_rel_type_id, relation));
    }
  }
}

void refuse_early(const Node* statement) {
  if (tables_in_jobs().empty()) return;
  switch (nodeTag(statement)) {
    case T_AlterObjectSchemaStmt:
      return refuse_named(castNode(AlterObjectSchemaStmt, statement)->relation);
    case T_AlterPublicationStmt:
      return refuse_during_job_on_publication(castNode(AlterPublicationStmt, statement)->pubname);
    case T_AlterTableStmt: {
      const auto* command = castNode(AlterTableStmt, statement);
      return refuse_alter_table(command, find_own_relation(command->relation));
    }
    case T_ClusterStmt:
      return refuse_during_job(
          find_maintained_relation(castNode(ClusterStmt, statement)->relation));
    case T_CreateStmt:
      std::ranges::for_each(nodes_of<RangeVar>(castNode(CreateStmt, statement)->inhRelations),
                            refuse_named);
      return;
    case T_CreateTrigStmt: {
      const auto* command = castNode(CreateTrigStmt, statement);
      if (command->row) refuse_named(command->relation);
      return;
    }
    case T_DropStmt:
      return refuse_drop(castNode(DropStmt, statement));
    case T_IndexStmt:
      return refuse_named(castNode(IndexStmt, statement)->relation);
    case T_RenameStmt:
      return refuse_rename(castNode(RenameStmt, statement));
    case T_TruncateStmt:
      return refuse_truncate(castNode(TruncateStmt, statement));
    case T_VacuumStmt:
      return refuse_vacuum(castNode(VacuumStmt, statement));
    default:
      return;
  }
}

}  // namespace cleave::extension
