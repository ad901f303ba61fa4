#include "extension/query/route/draft.h"

#include "extension/pg/names.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/hash.h"
#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kMark = "cleave route";

// The functions up to the end of this namespace may raise a server error.

List* deparse_context(const Query* query, const Bitmapset* rows) {
  PlannedStmt* holder = makeNode(PlannedStmt);
  List* names = NIL;
  for (int position = 1; position <= list_length(query->rtable); ++position) {
    const bool excluded =
        query->onConflict != nullptr && query->onConflict->exclRelIndex == position;
    char* name = excluded ? pstrdup("excluded") : psprintf("t%d", position);
    // A new entry, because the user's may rename columns.
    RangeTblEntry* entry = makeNode(RangeTblEntry);
    entry->rtekind = bms_is_member(position, rows) ? RTE_RELATION : RTE_RESULT;
    entry->relid = rt_fetch(position, query->rtable)->relid;
    entry->eref = makeAlias(name, NIL);
    holder->rtable = lappend(holder->rtable, entry);
    names = lappend(names, name);
  }
  return deparse_context_for_plan_tree(holder, names);
}

bool is_known_before_rows(Node* value) {
  return !contain_vars_of_level(value, 0) && !contain_volatile_functions(value) &&
         !checkExprHasSubLink(value);
}

char* column_name(const Query* query, Node* node) {
  if (IsA(node, Aggref)) return get_func_name(castNode(Aggref, node)->aggfnoid);
  const Var* column = as_column(node);
  if (column == nullptr) return pstrdup("value");
  return get_attname(rt_fetch(column->varno, query->rtable)->relid, column->varattno, false);
}

RangeTblEntry* entry_for(const Query* query, const List* columns) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_VALUES;
  entry->enrname = pstrdup(kMark);
  entry->eref = makeAlias("remote", NIL);
  entry->inFromCl = true;
  for (int at = 0; at < list_length(columns); ++at) {
    auto* column = static_cast<Node*>(list_nth(columns, at));
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(column_name(query, column)));
    entry->coltypes = lappend_oid(entry->coltypes, exprType(column));
    entry->coltypmods = lappend_int(entry->coltypmods, exprTypmod(column));
    entry->colcollations = lappend_oid(entry->colcollations, exprCollation(column));
  }
  return entry;
}

}  // namespace

Draft::Draft(Query* query, Tables tables) : query_(query), tables_(std::move(tables)) {
  for (const int position : tables_.positions()) {
    shipping_.allow_types_of(OpenRelation(rt_fetch(position, query->rtable)->relid, NoLock).get());
    rows_ = pg_call(bms_add_member, rows_, position);
  }
  if (query->onConflict != nullptr && query->onConflict->exclRelIndex != 0) {
    rows_ = pg_call(bms_add_member, rows_, query->onConflict->exclRelIndex);
  }
  names_ = pg_call(deparse_context, query, rows_);
  find_key();
  // No value can change the worker's plan then, so let one plan serve them all.
  if (finds_one_row_) shipping_.hoist_constants();
}

void Draft::find_key() {
  Bitmapset* given = nullptr;
  for (Node* part : conjuncts_of(without_join_columns(query_, query_->jointree->quals))) {
    if (IsA(part, ScalarArrayOpExpr) && castNode(ScalarArrayOpExpr, part)->useOr) {
      const auto* any = castNode(ScalarArrayOpExpr, part);
      const std::vector<Node*> sides = nodes_of<Node>(any->args);
      try_key(part, any->opno, any->inputcollid, sides[0], sides[1]);
    } else if (IsA(part, OpExpr) && list_length(castNode(OpExpr, part)->args) == 2) {
      const auto* comparison = castNode(OpExpr, part);
      const std::vector<Node*> sides = nodes_of<Node>(comparison->args);
      for (const int side : {0, 1}) {
        if (try_key(part, comparison->opno, comparison->inputcollid, sides[side],
                    sides[1 - side])) {
          given = pg_call(bms_add_member, given,
                          as_column(sides[side])->varattno - FirstLowInvalidHeapAttributeNumber);
        }
      }
    } else if (is_orclause(part) || IsA(part, NullTest)) {
      misses_pruning_ |=
          std::ranges::any_of(nodes_of<Node>(pg_call(pull_vars_of_level, part, 0)),
                              [&](Node* column) { return tables_.key_of(column) != nullptr; });
    }
  }
  misses_pruning_ &= route.keys == Route::Keys::all;
  if (route.keys != Route::Keys::one || tables_.positions().size() != 1) return;
  const OpenRelation table(rt_fetch(tables_.positions()[0], query_->rtable)->relid, NoLock);
  const Bitmapset* primary =
      pg_call(RelationGetIndexAttrBitmap, table.get(), INDEX_ATTR_BITMAP_PRIMARY_KEY);
  finds_one_row_ = primary != nullptr && bms_is_subset(primary, given);
}

// Returns whether the comparison gives any column a value.
bool Draft::try_key(Node* comparison, Oid operation, Oid collation, Node* column, Node* value) {
  if (as_column(column) == nullptr || !pg_call(is_known_before_rows, value) ||
      !pg_call(op_hashjoinable, operation, pg_call(exprType, column))) {
    return false;
  }
  const KeyColumn* key = tables_.key_of(column);
  if (key == nullptr || route.keys == Route::Keys::one ||
      !Tables::is_equality(operation, collation, *key) ||
      !shipping_.allows_type(pg_call(exprType, value))) {
    return true;
  }
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  pg_call(op_input_types, operation, &left, &right);
  const bool is_array = IsA(comparison, ScalarArrayOpExpr);
  parameter(value);
  route_by_last_parameter(*key, !is_array && get_leftop(comparison) == value ? left : right,
                          is_array ? Route::Keys::array : Route::Keys::one);
  return true;
}

Sql Draft::parameter(Node* node) { return sql("${}", shipping_.add_parameter(node)); }

void Draft::route_by_last_parameter(const KeyColumn& key, Oid type, Route::Keys keys) {
  route.hash_function = pg_call(get_opfamily_proc, key.family, type, type, HASHEXTENDED_PROC);
  route.hash_collation = key.collation;
  route.key_parameter = list_length(shipping_.parameters()) - 1;
  route.keys = route.hash_function != InvalidOid ? keys : Route::Keys::all;
}

std::optional<Sql> Draft::deparse(Node* shipped, bool shows_casts) const {
  if (shipped == nullptr) return std::nullopt;
  return Sql::verbatim(pg_call(deparse_expression, shipped, names_, true, shows_casts));
}

std::optional<Sql> Draft::expression(Node* node) {
  return deparse(shipping_.ship(without_join_columns(query_, node), rows_), true);
}

std::optional<Sql> Draft::result(Node* node) {
  return Shipping::keeps_collation(node, rows_) ? expression(node) : std::nullopt;
}

// Written out, the cast to varchar(n) would cut a value that the assignment refuses.
std::optional<Sql> Draft::assigned(Node* node) {
  return deparse(shipping_.ship(node, rows_), false);
}

std::optional<Sql> Draft::from_item(Node* item) {
  if (IsA(item, RangeTblRef)) {
    return table_reference(query_, castNode(RangeTblRef, item)->rtindex, route);
  }
  const auto* join = castNode(JoinExpr, item);
  const std::optional<Sql> left = from_item(join->larg);
  const std::optional<Sql> right = from_item(join->rarg);
  const std::optional<Sql> on = join->quals != nullptr ? expression(join->quals) : sql("true");
  if (!left || !right || !on) return std::nullopt;
  return sql("({} {} {} ON {})", *left,
             join->jointype == JOIN_LEFT ? sql("LEFT JOIN") : sql("JOIN"), *right, *on);
}

std::optional<Sql> Draft::from_list() {
  std::vector<Sql> items;
  for (Node* item : nodes_of<Node>(query_->jointree->fromlist)) {
    const std::optional<Sql> text = from_item(item);
    if (!text) return std::nullopt;
    items.push_back(*text);
  }
  return to_sql(items);
}

std::optional<Sql> Draft::where_clause(Node* condition) {
  if (condition == nullptr) return Sql{};
  const std::optional<Sql> text = expression(condition);
  return text ? std::optional{sql(" WHERE {}", *text)} : std::nullopt;
}

Var* Draft::column_for(Node* node) {
  int at = 0;
  while (at < list_length(columns_) && !equal(list_nth(columns_, at), node)) ++at;
  if (at == list_length(columns_)) columns_ = lappend(columns_, node);
  return makeVar(list_length(query_->rtable) + 1, static_cast<AttrNumber>(at + 1), exprType(node),
                 exprTypmod(node), exprCollation(node), 0);
}

std::optional<Sql> Draft::column_list() {
  if (list_length(columns_) > MaxHeapAttributeNumber) return std::nullopt;
  std::vector<Sql> columns;
  for (Node* column : nodes_of<Node>(columns_)) {
    const std::optional<Sql> text = result(column);
    if (!text) return std::nullopt;
    columns.push_back(*text);
  }
  return to_sql(columns);
}

void Draft::install(const Sql& text, List* targets, Node* condition) {
  route.text = text.text();
  Const* packed = route.pack();
  // The planner would look for these in FROM.
  for (RangeTblEntry* entry : nodes_of<RangeTblEntry>(query_->rtable)) {
    entry->jointype = JOIN_INNER;
    forget_groups(entry);
  }
  pg_call([&] {
    RangeTblEntry* entry = entry_for(query_, columns_);
    entry->values_lists = lappend(lappend(NIL, lappend(NIL, packed)), shipping_.parameters());
    query_->rtable = lappend(query_->rtable, entry);
    RangeTblRef* reference = makeNode(RangeTblRef);
    reference->rtindex = list_length(query_->rtable);
    query_->jointree = makeFromExpr(lappend(NIL, reference), condition);
  });
  query_->commandType = CMD_SELECT;
  query_->targetList = targets;
  query_->resultRelation = 0;
  query_->returningList = query_->rowMarks = NIL;
  query_->onConflict = nullptr;
}

bool Draft::is_installed(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_VALUES && entry->enrname != nullptr &&
         strcmp(entry->enrname, kMark) == 0;
}

Sql table_reference(const Query* query, int position, Route& route) {
  const RangeTblEntry* entry = rt_fetch(position, query->rtable);
  if (entry->relkind == RELKIND_RELATION) {
    route.reference_tables.push_back(entry->relid);
    return sql("{} AS t{}", qualified_name(entry->relid), position);
  }
  route.tables.push_back(entry->relid);
  return sql("{} AS t{}", Sql::verbatim(std::string(1, '\0')), position);
}

bool only_passes_columns(const List* targets) {
  return std::ranges::all_of(nodes_of<TargetEntry>(targets),
                             [](const TargetEntry* target) { return IsA(target->expr, Var); });
}

}  // namespace cleave::extension
