#include "extension/query/route/statements.h"
#include "extension/query/route/targets.h"
#include "extension/query/route/write_rules.h"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
}

namespace cleave::extension {
namespace {

class Write {
 public:
  Write(Query* query, Relation table, Tables tables)
      : query_(query), table_(table), draft_(query, std::move(tables)) {}

  bool route() {
    Targets rewriter(draft_, NIL, false, false);
    List* targets = rewriter.rewrite(query_->returningList);
    if (rewriter.failed() || draft_.misses_pruning()) return false;
    const std::optional<Sql> statement = query_->commandType == CMD_INSERT ? insert() : change();
    const std::optional<Sql> columns = draft_.column_list();
    if (!statement || !columns) return false;

    Sql returning;
    if (draft_.columns() != NIL) {
      returning = sql(" RETURNING {}", *columns);
    } else if (targets != NIL) {
      return false;
    }
    draft_.route.effect = Route::Effect::writes;
    draft_.route.is_blind = query_->commandType == CMD_INSERT && query_->onConflict == nullptr;
    const bool is_small =
        targets == NIL || query_->commandType == CMD_INSERT || draft_.finds_one_row();
    draft_.route.self_contained = is_small && only_passes_columns(targets);
    draft_.install(sql("{}{}", *statement, returning), targets, nullptr);
    return true;
  }

 private:
  const FormData_pg_attribute& column(int number) const {
    return *TupleDescAttr(table_->rd_att, number - 1);
  }
  Identifier name_of(int number) const { return {NameStr(column(number).attname)}; }
  bool is_domain(int number) const { return pg_call(get_typtype, column(number).atttypid) == 'd'; }
  Sql target() { return table_reference(query_, query_->resultRelation, draft_.route); }

  std::optional<Sql> set_clause(const List* assignments, Node* condition) {
    std::vector<Sql> parts;
    for (const TargetEntry* assignment : nodes_of<TargetEntry>(assignments)) {
      // A domain's check must run only if there is a row, and here.
      if (assignment->resjunk || is_domain(assignment->resno)) return std::nullopt;
      const std::optional<Sql> value = draft_.assigned(reinterpret_cast<Node*>(assignment->expr));
      if (!value) return std::nullopt;
      parts.push_back(sql("{} = {}", name_of(assignment->resno), *value));
    }
    const std::optional<Sql> where = draft_.where_clause(condition);
    return where ? std::optional{sql("SET {}{}", parts, *where)} : std::nullopt;
  }

  std::optional<Sql> change() {
    if (query_->commandType == CMD_DELETE) {
      const std::optional<Sql> where = draft_.where_clause(query_->jointree->quals);
      return where ? std::optional{sql("DELETE FROM {}{}", target(), *where)} : std::nullopt;
    }
    const std::optional<Sql> set = set_clause(query_->targetList, query_->jointree->quals);
    return set ? std::optional{sql("UPDATE {} {}", target(), *set)} : std::nullopt;
  }

  std::optional<Sql> insert() {
    const KeyColumn& key = draft_.tables().keys().front();
    std::vector<Identifier> names;
    std::vector<Sql> values;
    for (int number = 1; number <= table_->rd_att->natts; ++number) {
      if (column(number).attisdropped || column(number).attgenerated != 0) continue;
      // Defaults are in the list already.
      const TargetEntry* given = get_tle_by_resno(query_->targetList, column(number).attnum);
      if (given == nullptr && is_domain(number)) return std::nullopt;
      names.push_back(name_of(number));
      values.push_back(given != nullptr ? draft_.parameter(reinterpret_cast<Node*>(given->expr))
                                        : sql("NULL"));
      if (given != nullptr && number == key.column) {
        draft_.route_by_last_parameter(
            key, pg_call(RelationGetPartitionKey, table_)->partopcintype[0], Route::Keys::one);
      }
    }
    const std::optional<Sql> conflict = conflict_clause();
    if (!conflict || draft_.route.keys != Route::Keys::one) return std::nullopt;
    return sql("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE VALUES ({}){}", target(), names, values,
               *conflict);
  }

  std::optional<Sql> conflict_clause() {
    const OnConflictExpr* conflict = query_->onConflict;
    if (conflict == nullptr) return Sql{};
    if (conflict->constraint != InvalidOid || conflict->arbiterWhere != nullptr) {
      return std::nullopt;
    }
    std::vector<Identifier> names;
    for (const InferenceElem* part : nodes_of<InferenceElem>(conflict->arbiterElems)) {
      if (!IsA(part->expr, Var) || castNode(Var, part->expr)->varattno <= 0 ||
          part->infercollid != InvalidOid || part->inferopclass != InvalidOid) {
        return std::nullopt;
      }
      names.push_back(name_of(castNode(Var, part->expr)->varattno));
    }
    const Sql head = names.empty() ? sql(" ON CONFLICT") : sql(" ON CONFLICT ({})", names);
    if (conflict->action == ONCONFLICT_NOTHING) return sql("{} DO NOTHING", head);
    const std::optional<Sql> set = set_clause(conflict->onConflictSet, conflict->onConflictWhere);
    return set ? std::optional{sql("{} DO UPDATE {}", head, *set)} : std::nullopt;
  }

  Query* query_;
  Relation table_;
  Draft draft_;
};

}  // namespace

bool route_write(Query* query) {
  const RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
  if (target->relkind != RELKIND_PARTITIONED_TABLE || query->cteList != NIL || query->hasSubLinks ||
      query->hasTargetSRFs ||
      list_length(query->jointree->fromlist) != (query->commandType == CMD_INSERT ? 0 : 1) ||
      (query->commandType == CMD_INSERT && query->jointree->quals != nullptr)) {
    return false;
  }
  std::optional<Tables> tables = Tables::of(query);
  // Such a function could see the rows that are yet to be written.
  if (!tables || tables->positions() != std::vector{query->resultRelation} ||
      pg_call(contain_volatile_functions, reinterpret_cast<Node*>(query->returningList))) {
    return false;
  }
  const OpenRelation table(target->relid, NoLock);
  return worker_can_write(query, table.get(), *tables) &&
         Write(query, table.get(), *std::move(tables)).route();
}

}  // namespace cleave::extension
