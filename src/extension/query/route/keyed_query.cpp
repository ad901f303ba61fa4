#include "extension/query/route/keyed_query.h"

#include "extension/pg/scope.h"
#include "extension/pg/version.h"
#include "extension/query/route/tables.h"

extern "C" {
#include "access/attmap.h"
#include "access/hash.h"
#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
}

namespace cleave::extension {
namespace {

bool reads_one_table(const Query* query) {
  const CmdType command = query->commandType;
  if ((command != CMD_SELECT && command != CMD_UPDATE && command != CMD_DELETE) ||
      list_length(query->rtable) != 1 || query->hasSubLinks || query->cteList != NIL) {
    return false;
  }
  const auto* table = linitial_node(RangeTblEntry, query->rtable);
  return table->relkind == RELKIND_PARTITIONED_TABLE && table->inh && table->tablesample == nullptr;
}

// A shard has the table's row triggers only, and a row cannot leave it.
bool needs_table(const Query* query, Relation table, AttrNumber key) {
  if (table->rd_rel->relrowsecurity) return true;
  if (query->commandType == CMD_SELECT) return false;
  const TriggerDesc* fires = table->trigdesc;
  if (fires != nullptr &&
      (fires->trig_update_before_row || fires->trig_update_before_statement ||
       fires->trig_update_after_statement || fires->trig_delete_before_statement ||
       fires->trig_delete_after_statement || fires->trig_update_old_table ||
       fires->trig_update_new_table || fires->trig_delete_old_table)) {
    return true;
  }
  return key != InvalidAttrNumber &&
         bms_is_member(
             key - FirstLowInvalidHeapAttributeNumber,
             pg_call(rights_on, query, linitial_node(RangeTblEntry, query->rtable))->updatedCols);
}

const Param* as_parameter(Node* expression) {
  while (IsA(expression, RelabelType))
    expression = reinterpret_cast<Node*>(castNode(RelabelType, expression)->arg);
  const bool is_parameter =
      IsA(expression, Param) && castNode(Param, expression)->paramkind == PARAM_EXTERN;
  return is_parameter ? castNode(Param, expression) : nullptr;
}

}  // namespace

std::optional<KeyedQuery> KeyedQuery::of(const Query* query) {
  if (!reads_one_table(query)) return std::nullopt;
  const Oid id = linitial_node(RangeTblEntry, query->rtable)->relid;
  if (!local_placement(id)) return std::nullopt;
  const OpenRelation table(id, NoLock);
  const PartitionKeyData* hashed = pg_call(RelationGetPartitionKey, table.get());
  const KeyColumn key{1, hashed->partattrs[0], hashed->partopfamily[0], hashed->partcollation[0]};
  if (key.column == InvalidAttrNumber || needs_table(query, table.get(), key.column))
    return std::nullopt;
  for (Node* part : conjuncts_of(query->jointree->quals)) {
    if (!IsA(part, OpExpr) || list_length(castNode(OpExpr, part)->args) != 2) continue;
    const auto* comparison = castNode(OpExpr, part);
    const bool key_is_left = as_column(get_leftop(part)) != nullptr;
    const Var* column = as_column(key_is_left ? get_leftop(part) : get_rightop(part));
    const Param* value = as_parameter(key_is_left ? get_rightop(part) : get_leftop(part));
    if (column == nullptr || value == nullptr || column->varattno != key.column ||
        !Tables::is_equality(comparison->opno, comparison->inputcollid, key)) {
      continue;
    }
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    pg_call(op_input_types, comparison->opno, &left, &right);
    const Oid type = key_is_left ? right : left;
    if (const Oid hash = pg_call(get_opfamily_proc, key.family, type, type, HASHEXTENDED_PROC)) {
      return KeyedQuery{query, value->paramid, value->paramtype, hash, key.collation};
    }
  }
  return std::nullopt;
}

Query* KeyedQuery::on_shard(Oid shard) const {
  const OpenRelation from(table().relid, NoLock);
  const OpenRelation to(shard, NoLock);
  if (needs_table(query, to.get(), InvalidAttrNumber)) return nullptr;
  return pg_call([&]() -> Query* {
    const AttrMap* numbers = numbers_by_name(to->rd_att, from->rd_att);
    bool uses_row_type = false;
    auto* changed = castNode(Query, map_variable_attnos(static_cast<Node*>(copyObjectImpl(query)),
                                                        1, 0, numbers, InvalidOid, &uses_row_type));
    if (uses_row_type) return nullptr;
    auto* entry = linitial_node(RangeTblEntry, changed->rtable);
    changed->rtable = lappend(changed->rtable, copyObjectImpl(entry));
    entry->relid = shard;
    entry->relkind = RELKIND_RELATION;
    entry->inh = false;
    Rights* rights = clear_rights_on(changed, entry);
    // EXPLAIN looks names up by the columns' numbers.
    entry->alias = nullptr;
    for (int at = 0; changed->commandType == CMD_UPDATE && at < list_length(changed->targetList);
         ++at) {
      auto* assignment = list_nth_node(TargetEntry, changed->targetList, at);
      if (assignment->resjunk) continue;
      assignment->resno = numbers->attnums[assignment->resno - 1];
      rights->updatedCols = bms_add_member(rights->updatedCols,
                                           assignment->resno - FirstLowInvalidHeapAttributeNumber);
    }
    return changed;
  });
}

}  // namespace cleave::extension
