#include "extension/query/route/write_rules.h"

#include <array>

#include "extension/cluster/sameness/shipping.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

// Apart from worker_can_write(), these functions call the server directly.
namespace cleave::extension {
namespace {

bool sets(const List* assignments, AttrNumber column) {
  for (int at = 0; at < list_length(assignments); ++at) {
    if (list_nth_node(TargetEntry, assignments, at)->resno == column) return true;
  }
  return false;
}

bool foreign_key_matters(const Trigger& trigger, const List* assignments) {
  const bool references = RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_FK;
  // An update takes over the check of a row that is still due. One can be due if the key is
  // deferrable, or if a function runs the update in the midst of another statement.
  if (references && (trigger.tgdeferrable || ActivePortal != nullptr)) return true;
  HeapTuple row = SearchSysCache1(CONSTROID, ObjectIdGetDatum(trigger.tgconstraint));
  if (row == nullptr) return true;
  int count = 0;
  std::array<AttrNumber, INDEX_MAX_KEYS> referencing{};
  std::array<AttrNumber, INDEX_MAX_KEYS> referenced{};
  DeconstructFkConstraintRow(row, &count, referencing.data(), referenced.data(), nullptr, nullptr,
                             nullptr, nullptr, nullptr);
  ReleaseSysCache(row);
  return std::any_of((references ? referencing : referenced).begin(),
                     (references ? referencing : referenced).begin() + count,
                     [&](AttrNumber column) { return sets(assignments, column); });
}

bool fires_triggers(Relation table, CmdType command, const List* assignments) {
  const TriggerDesc* triggers = table->trigdesc;
  for (int at = 0; triggers != nullptr && at < triggers->numtriggers; ++at) {
    const Trigger& trigger = triggers->triggers[at];
    if ((command == CMD_INSERT && TRIGGER_FOR_INSERT(trigger.tgtype)) ||
        (command == CMD_DELETE && TRIGGER_FOR_DELETE(trigger.tgtype))) {
      return true;
    }
    if (assignments != NIL && TRIGGER_FOR_UPDATE(trigger.tgtype) &&
        (RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_NONE ||
         foreign_key_matters(trigger, assignments))) {
      return true;
    }
  }
  return false;
}

// A worker checks a shard's bound by its own hash, which for an enum is that of another OID.
bool hashes_alike_everywhere(Oid type) {
  const Oid base = getBaseType(type);
  return base < FirstGenbkiObjectId ||
         (get_typtype(base) == TYPTYPE_BASE && get_element_type(base) == InvalidOid);
}

// Its trigger is only on the shards.
bool has_deferrable_key(Relation table) {
  const List* indexes = RelationGetIndexList(table);
  for (int at = 0; at < list_length(indexes); ++at) {
    HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, at)));
    if (row == nullptr) return true;
    const bool immediate = reinterpret_cast<Form_pg_index>(GETSTRUCT(row))->indimmediate;
    ReleaseSysCache(row);
    if (!immediate) return true;
  }
  return false;
}

// This one guards its own calls.
bool completes_rows_alike(Relation table) {
  const TupleConstr* rules = table->rd_att->constr;
  if (rules == nullptr) return true;
  for (int at = 0; at < rules->num_check; ++at) {
    auto* check = static_cast<Node*>(pg_call(stringToNode, rules->check[at].ccbin));
    if (!Shipping::is_same_everywhere(check, table)) return false;
  }
  return !rules->has_generated_stored;
}

}  // namespace

bool worker_can_write(const Query* query, Relation table, const Tables& tables) {
  const AttrNumber key = tables.keys().front().column;
  const List* assignments = query->commandType == CMD_UPDATE ? query->targetList
                            : query->onConflict != nullptr   ? query->onConflict->onConflictSet
                                                             : NIL;
  // A foreign key's action must also fail on rows that its snapshot does not show.
  if (table->rd_rules != nullptr || query->withCheckOptions != NIL || InNoForceRLSOperation() ||
      sets(assignments, key) ||
      (query->commandType != CMD_DELETE && !completes_rows_alike(table))) {
    return false;
  }
  return pg_call([&] {
    if (fires_triggers(table, query->commandType, assignments)) return false;
    // A worker's error about the new row could show columns that the role may not read.
    if ((assignments != NIL || query->commandType == CMD_INSERT) &&
        pg_class_aclcheck(table->rd_id, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
      return false;
    }
    // The bound of a partition is only on the coordinator.
    return query->commandType == CMD_DELETE ||
           (!table->rd_rel->relispartition && !has_deferrable_key(table) &&
            (key == InvalidAttrNumber ||
             hashes_alike_everywhere(TupleDescAttr(table->rd_att, key - 1)->atttypid)));
  });
}

}  // namespace cleave::extension
