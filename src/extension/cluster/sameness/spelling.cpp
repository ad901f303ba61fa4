#include "extension/cluster/sameness/spelling.h"

#include "extension/cluster/sameness/origin.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
}

// Apart from spelled_out(), these functions call the server directly.
namespace cleave::extension {
namespace {

Node* as_node(void* node) { return static_cast<Node*>(node); }
Node* copy_of(const void* node) { return as_node(copyObjectImpl(node)); }
Expr* as_expression(void* node) { return static_cast<Expr*>(node); }
List* pair_of(void* first, void* second) { return lappend(lappend(NIL, first), second); }

Node* comparison(Oid operation, const void* left, const void* right, Oid collation) {
  return as_node(make_opclause(operation, BOOLOID, false, as_expression(copy_of(left)),
                               as_expression(copy_of(right)), InvalidOid, collation));
}

Node* comparison_in(const OpExpr* call) {
  return comparison(call->opno, linitial(call->args), lsecond(call->args), call->inputcollid);
}

Node* null_test(const void* value, NullTestType type) {
  NullTest* test = makeNode(NullTest);
  test->arg = as_expression(copy_of(value));
  test->nulltesttype = type;
  test->location = -1;
  return as_node(test);
}

CaseWhen* when(Node* condition, Node* result) {
  CaseWhen* branch = makeNode(CaseWhen);
  branch->expr = as_expression(condition);
  branch->result = as_expression(result);
  branch->location = -1;
  return branch;
}

Node* choice(List* branches, Node* otherwise) {
  CaseExpr* all = makeNode(CaseExpr);
  all->casetype = exprType(otherwise);
  all->casecollid = exprCollation(otherwise);
  all->args = branches;
  all->defresult = as_expression(otherwise);
  all->location = -1;
  return as_node(all);
}

// No search_path has a better match than a built-in operator of just these types.
bool is_found_anywhere(const OpExpr* call) {
  if (call->opno >= FirstGenbkiObjectId || list_length(call->args) != 2) return false;
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  op_input_types(call->opno, &left, &right);
  return left == exprType(as_node(linitial(call->args))) &&
         right == exprType(as_node(lsecond(call->args)));
}

Node* spell_distinct(const OpExpr* call) {
  const void* left = linitial(call->args);
  const void* right = lsecond(call->args);
  return choice(pair_of(when(null_test(left, IS_NULL), null_test(right, IS_NOT_NULL)),
                        when(null_test(right, IS_NULL), makeBoolConst(true, false))),
                as_node(make_notclause(as_expression(comparison_in(call)))));
}

Node* spell_nullif(const OpExpr* call) {
  Node* value = as_node(linitial(call->args));
  Node* equal = comparison_in(call);
  if (!op_strict(call->opno)) {
    equal = as_node(make_andclause(
        lappend(pair_of(null_test(value, IS_NOT_NULL), null_test(lsecond(call->args), IS_NOT_NULL)),
                equal)));
  }
  // A domain may reject the constant.
  std::int32_t modifier = exprTypmod(value);
  const Oid type = getBaseTypeAndTypmod(exprType(value), &modifier);
  return choice(
      lappend(NIL, when(equal, as_node(makeNullConst(type, modifier, get_typcollation(type))))),
      value);
}

// The planner may also have simplified a comparison, as it does that with true.
bool is_plain_comparison(Expr* condition) {
  if (!IsA(condition, OpExpr)) return false;
  const auto* call = castNode(OpExpr, condition);
  if (!is_found_anywhere(call) || strcmp(get_opname(call->opno), "=") != 0) return false;
  const void* subject = linitial(call->args);
  if (IsA(subject, RelabelType)) subject = static_cast<const RelabelType*>(subject)->arg;
  return IsA(subject, CaseTestExpr);
}

// An inner CASE x, and the cast of an array's elements, have placeholders of their own.
Node* with_subject(Node* node, Expr* subject) {
  if (node == nullptr) return nullptr;
  if (IsA(node, CaseTestExpr)) return copy_of(subject);
  const bool is_case = IsA(node, CaseExpr) && castNode(CaseExpr, node)->arg != nullptr;
  if (!is_case && !IsA(node, ArrayCoerceExpr)) {
    return expression_tree_mutator(node, as_callback<with_subject>(), subject);
  }
  Node* copy = copy_of(node);
  Expr*& input = is_case ? castNode(CaseExpr, copy)->arg : castNode(ArrayCoerceExpr, copy)->arg;
  input = as_expression(with_subject(as_node(input), subject));
  return copy;
}

void spell_case(CaseExpr* all) {
  bool is_plain = true;
  for (int at = 0; at < list_length(all->args); ++at) {
    is_plain &= is_plain_comparison(list_nth_node(CaseWhen, all->args, at)->expr);
  }
  if (all->arg == nullptr || is_plain) return;
  for (int at = 0; at < list_length(all->args); ++at) {
    Expr*& condition = list_nth_node(CaseWhen, all->args, at)->expr;
    condition = as_expression(with_subject(as_node(condition), all->arg));
  }
  all->arg = nullptr;
}

bool has_one_name(const RowCompareExpr* rows) {
  for (int at = 0; at < list_length(rows->opnos); ++at) {
    const Oid operation = list_nth_oid(rows->opnos, at);
    if (operation >= FirstGenbkiObjectId) return false;
  }
  return true;
}

// (a, b) < (x, y) is a <= x AND (a < x OR b < y), also with NULLs, and an index on a can serve it.
Node* spell_rows(const RowCompareExpr* rows, int from) {
  const Oid operation = list_nth_oid(rows->opnos, from);
  const auto compare = [&](Oid by) {
    return comparison(by, list_nth(rows->largs, from), list_nth(rows->rargs, from),
                      list_nth_oid(rows->inputcollids, from));
  };
  if (from + 1 == list_length(rows->opnos)) return compare(operation);
  const Oid family = list_nth_oid(rows->opfamilies, from);
  int strategy = 0;
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  get_op_opfamily_properties(operation, family, false, &strategy, &left, &right);
  const auto member = [&](std::int16_t below, std::int16_t above) {
    const Oid found =
        get_opfamily_member(family, left, right, strategy < BTEqualStrategyNumber ? below : above);
    if (found == InvalidOid) elog(ERROR, "operator family %u lacks a comparison", family);
    return compare(found);
  };
  Expr* decided = make_orclause(
      pair_of(member(BTLessStrategyNumber, BTGreaterStrategyNumber), spell_rows(rows, from + 1)));
  return as_node(make_andclause(
      pair_of(member(BTLessEqualStrategyNumber, BTGreaterEqualStrategyNumber), decided)));
}

void spell_cast(FuncExpr* call) {
  if (call->funcformat != COERCE_EXPLICIT_CAST && call->funcformat != COERCE_IMPLICIT_CAST) return;
  const Oid from = exprType(as_node(linitial(call->args)));
  if (is_sites_cast(from, call->funcresulttype)) {
    call->funcformat = COERCE_EXPLICIT_CALL;
  }
}

Node* spell(Node* node, void* context) {
  if (node == nullptr) return nullptr;
  if (IsA(node, Query)) {
    return as_node(query_tree_mutator(castNode(Query, node), as_callback<spell>(), context, 0));
  }
  node = expression_tree_mutator(node, as_callback<spell>(), context);
  if (IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
    const auto* call = reinterpret_cast<OpExpr*>(node);
    if (is_found_anywhere(call)) return node;
    return IsA(node, DistinctExpr) ? spell_distinct(call) : spell_nullif(call);
  }
  if (IsA(node, RowCompareExpr) && !has_one_name(castNode(RowCompareExpr, node))) {
    return spell_rows(castNode(RowCompareExpr, node), 0);
  }
  if (IsA(node, CaseExpr)) spell_case(castNode(CaseExpr, node));
  if (IsA(node, FuncExpr)) spell_cast(castNode(FuncExpr, node));
  return node;
}

}  // namespace

Node* spelled_out(Node* node) { return pg_call(spell, node, nullptr); }

}  // namespace cleave::extension
