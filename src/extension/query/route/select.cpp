#include "extension/pg/names.h"
#include "extension/query/route/statements.h"
#include "extension/query/route/targets.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

constexpr std::int64_t kSmallResult = 1000;
// The share of rows that a condition, or grouping, is taken to leave.
constexpr double kSelectivity = 0.1;

const TypeCacheEntry* operators_of(Node* value) {
  return pg_call([&] {
    return lookup_type_cache(exprType(value),
                             TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  });
}

std::optional<Sql> lock_clause(const Query* query) {
  if (query->rowMarks == NIL) return Sql{};
  const auto* mark = linitial_node(RowMarkClause, query->rowMarks);
  // A caller that stops after one row would keep others from all the rest.
  if (mark->waitPolicy == LockWaitSkip && query->limitCount == nullptr) return std::nullopt;
  const Sql strength = mark->strength == LCS_FORKEYSHARE      ? sql("KEY SHARE")
                       : mark->strength == LCS_FORSHARE       ? sql("SHARE")
                       : mark->strength == LCS_FORNOKEYUPDATE ? sql("NO KEY UPDATE")
                                                              : sql("UPDATE");
  if (mark->waitPolicy == LockWaitBlock) return sql(" FOR {}", strength);
  return sql(" FOR {} {}", strength,
             mark->waitPolicy == LockWaitSkip ? sql("SKIP LOCKED") : sql("NOWAIT"));
}

class Select {
 public:
  Select(Query* query, Tables tables)
      : query_(query),
        draft_(query, std::move(tables)),
        targets_(reinterpret_cast<List*>(
            without_join_columns(query, reinterpret_cast<Node*>(query->targetList)))),
        having_(without_join_columns(query, query->havingQual)),
        aggregated_(query->hasAggs || query->groupClause != NIL),
        one_shard_(draft_.route.keys == Route::Keys::one) {}

  void route(Level level) {
    const bool one_table = draft_.tables().positions().size() == 1;
    const bool locks = query_->rowMarks != NIL;
    if (draft_.misses_pruning() || (locks && !(one_shard_ && one_table)) || !find_groups()) return;

    Targets rewriter(draft_, groups_, aggregated_, partial_);
    List* targets = rewriter.rewrite(targets_);
    Node* having = rewriter.rewrite(having_);
    if (rewriter.failed()) return;
    const std::optional<Sql> remote_having =
        having_ != nullptr && !partial_ ? draft_.expression(having_) : std::nullopt;
    if (remote_having) having = nullptr;

    const bool rows_are_final = !partial_ && having == nullptr && !query_->hasWindowFuncs &&
                                !query_->hasTargetSRFs && query_->distinctClause == NIL;
    const std::optional<Sql> ending =
        rows_are_final && (one_shard_ || query_->limitCount != nullptr) ? order_and_limit()
                                                                        : std::nullopt;
    // A plain scan of all shards is the stubs' work, and they can use the order of an index.
    const bool gains = aggregated_ || !one_table || ending || draft_.route.keys != Route::Keys::all;
    if (!gains || (locks && !ending)) return;

    const Sql grouping = group_clause(rewriter.groups());
    const std::optional<Sql> from = draft_.from_list();
    const std::optional<Sql> where = draft_.where_clause(query_->jointree->quals);
    const std::optional<Sql> columns = draft_.column_list();
    const std::optional<Sql> lock = lock_clause(query_);
    if (!from || !where || !columns || !lock) return;

    draft_.route.effect = locks ? Route::Effect::locks : Route::Effect::reads;
    draft_.route.rows = estimate_rows();
    draft_.route.self_contained = level.is_top && !query_->hasSubLinks && is_small(ending) &&
                                  (!locks || only_passes_columns(targets));
    draft_.install(sql("SELECT {} FROM {}{}{}{}{}{}", *columns, *from, *where, grouping,
                       remote_having ? sql(" HAVING {}", *remote_having) : Sql{},
                       ending.value_or(Sql{}), *lock),
                   targets, partial_ ? nullptr : having);
    query_->havingQual = partial_ ? having : nullptr;
    if (!partial_) {
      query_->hasAggs = false;
      query_->groupClause = NIL;
    }
    if (one_shard_ && ending) query_->sortClause = NIL;
    // OFFSET 0 keeps the planner from merging the level with the one around it.
    if (!level.is_top && query_->limitOffset == nullptr) {
      query_->limitOffset = reinterpret_cast<Node*>(
          pg_call(makeConst, INT8OID, -1, InvalidOid, 8, Int64GetDatum(0), false, FLOAT8PASSBYVAL));
    }
  }

 private:
  bool find_groups() {
    partial_ = aggregated_ && !one_shard_;
    for (SortGroupClause* clause : nodes_of<SortGroupClause>(query_->groupClause)) {
      Node* value = pg_call(get_sortgroupclause_expr, clause, targets_);
      if (clause->eqop != operators_of(value)->eq_opr) return false;
      groups_ = pg_call(lappend, groups_, value);
      const KeyColumn* key = draft_.tables().key_of(value);
      if (key != nullptr && key->preserved &&
          Tables::is_equality(clause->eqop, pg_call(exprCollation, value), *key)) {
        partial_ = false;
      }
    }
    return true;
  }

  int position_of(Node* value) {
    return pg_call([&] { return draft_.column_for(value)->varattno; });
  }

  Sql group_clause(const List* groups) {
    std::vector<int> positions;
    for (Node* value : nodes_of<Node>(groups)) positions.push_back(position_of(value));
    return positions.empty() ? Sql{} : sql(" GROUP BY {}", positions);
  }

  // The coordinator applies the limit again, and it alone the offset.
  std::optional<Sql> order_and_limit() {
    if (query_->limitOption == LIMIT_OPTION_WITH_TIES) return std::nullopt;
    std::vector<Sql> keys;
    for (SortGroupClause* clause : nodes_of<SortGroupClause>(query_->sortClause)) {
      Node* value = pg_call(get_sortgroupclause_expr, clause, targets_);
      const TypeCacheEntry* usual = operators_of(value);
      const bool ascending = clause->sortop == usual->lt_opr;
      if ((!ascending && clause->sortop != usual->gt_opr) || !draft_.result(value)) {
        return std::nullopt;
      }
      keys.push_back(sql("{} {} NULLS {}", position_of(value), ascending ? sql("ASC") : sql("DESC"),
                         clause->nulls_first ? sql("FIRST") : sql("LAST")));
    }
    const Sql order = keys.empty() ? Sql{} : sql(" ORDER BY {}", keys);
    if (query_->limitCount == nullptr) return order;
    const std::optional<Sql> count = draft_.expression(query_->limitCount);
    if (!count) return std::nullopt;
    if (query_->limitOffset == nullptr) return sql("{} LIMIT {}", order, *count);
    const std::optional<Sql> offset = draft_.expression(query_->limitOffset);
    if (!offset) return std::nullopt;
    return sql("{} LIMIT {} + least(coalesce({}, 0), {} - {})", order, *count, *offset, INT64_MAX,
               *count);
  }

  bool is_small(const std::optional<Sql>& ending) const {
    if (draft_.finds_one_row() || (aggregated_ && groups_ == NIL)) return true;
    if (!ending || query_->limitCount == nullptr || query_->limitOffset != nullptr) return false;
    Node* count = pg_call(eval_const_expressions, nullptr, query_->limitCount);
    return IsA(count, Const) && !castNode(Const, count)->constisnull &&
           DatumGetInt64(castNode(Const, count)->constvalue) <= kSmallResult;
  }

  // It depends on no parameter, so the plan cache finds a generic plan as good as a custom one.
  std::uint64_t estimate_rows() const {
    const std::vector<Shard>& shards = draft_.tables().placement().shards;
    const std::size_t used = draft_.route.keys == Route::Keys::all ? shards.size() : 1;
    if (draft_.finds_one_row() || (aggregated_ && groups_ == NIL)) return used;
    const double known = describe(shards.front().relation).reltuples;
    double rows = known >= 0 ? known : kSmallResult;
    if (query_->jointree->quals != nullptr) rows *= kSelectivity;
    if (aggregated_) rows *= kSelectivity;
    return used * static_cast<std::uint64_t>(rows + 1);
  }

  Query* query_;
  Draft draft_;
  List* targets_;
  Node* having_;
  bool aggregated_;
  bool one_shard_;
  List* groups_ = NIL;
  bool partial_ = false;
};

}  // namespace

void route_select(Query* query, Level level) {
  const bool aggregated = query->hasAggs || query->groupClause != NIL;
  const bool worthwhile = aggregated ? !level.is_filtered || query->groupClause == NIL
                                     : level.stands_alone && query->havingQual == nullptr;
  if (!worthwhile || query->groupingSets != NIL || query->hasModifyingCTE ||
      (query->rowMarks != NIL && !level.is_top)) {
    return;
  }
  if (std::optional<Tables> tables = Tables::of(query)) {
    Select(query, *std::move(tables)).route(level);
  }
}

}  // namespace cleave::extension
