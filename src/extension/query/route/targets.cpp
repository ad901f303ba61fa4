#include "extension/query/route/targets.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

// Apart from rewrite(), these functions call the server directly.
namespace cleave::extension {
namespace {

Node* call(Oid function, Node* first, Node* second = nullptr) {
  List* arguments = lappend(NIL, first);
  if (second != nullptr) arguments = lappend(arguments, second);
  return reinterpret_cast<Node*>(makeFuncExpr(function, get_func_rettype(function), arguments,
                                              InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

// Another aggregate of the same rows.
Aggref* variant(const Aggref* aggregate, Oid function) {
  auto* other = static_cast<Aggref*>(copyObjectImpl(aggregate));
  other->aggfnoid = function;
  other->aggtype = get_func_rettype(function);
  return other;
}

// Whether applying it to its own results gives the result for all their rows.
bool combines_itself(const Aggref* aggregate) {
  const std::string_view name = get_func_name(aggregate->aggfnoid);
  for (const char* each : {"min", "max", "bool_and", "bool_or", "every", "bit_and", "bit_or"}) {
    if (name == each) return true;
  }
  return name == "sum";
}

}  // namespace

Node* Targets::rewrite(Node* expression) { return pg_call(mutate, expression, this); }

List* Targets::rewrite(List* targets) {
  return reinterpret_cast<List*>(rewrite(reinterpret_cast<Node*>(targets)));
}

Node* Targets::mutate(Node* node, Targets* self) {
  if (node == nullptr) return nullptr;
  if (list_member(self->groups_, node)) return self->column_for(node);
  if (IsA(node, Var) && castNode(Var, node)->varlevelsup == 0) {
    self->failed_ |= castNode(Var, node)->varattno <= 0 || names_old_or_new(castNode(Var, node));
    if (self->aggregated_) {
      self->failed_ |= lookup_type_cache(exprType(node), TYPECACHE_LT_OPR)->lt_opr == InvalidOid;
      self->groups_ = lappend(self->groups_, node);
    }
    return self->column_for(node);
  }
  if (IsA(node, Aggref) && castNode(Aggref, node)->agglevelsup == 0) {
    return self->partial_ ? self->combine(castNode(Aggref, node)) : self->column_for(node);
  }
  self->failed_ |=
      IsA(node, GroupingFunc) ||
      (IsA(node, Query) && (contain_vars_of_level(node, 1) || contain_aggs_of_level(node, 1)));
  return expression_tree_mutator(node, as_callback<mutate>(), self);
}

Node* Targets::combine(Aggref* aggregate) {
  if (aggregate->aggdistinct != NIL) {
    // Only the values of a distribution column are in one shard each.
    auto* value = reinterpret_cast<Node*>(linitial_node(TargetEntry, aggregate->args)->expr);
    failed_ |= !IsA(value, Var) || draft_.tables().key_of(value) == nullptr;
  }
  failed_ |= aggregate->aggorder != NIL;
  switch (aggregate->aggfnoid) {
    case F_COUNT_:
    case F_COUNT_ANY:
    case F_SUM_INT2:
    case F_SUM_INT4:
      return call(F_INT8_NUMERIC, combine_by(F_SUM_INT8, aggregate));
    case F_SUM_INT8:
      return combine_by(F_SUM_NUMERIC, aggregate);
    case F_AVG_INT2:
      return average(aggregate, F_SUM_INT2, F_SUM_INT8);
    case F_AVG_INT4:
      return average(aggregate, F_SUM_INT4, F_SUM_INT8);
    case F_AVG_INT8:
      return average(aggregate, F_SUM_INT8, F_SUM_NUMERIC);
    case F_AVG_NUMERIC:
      return average(aggregate, F_SUM_NUMERIC, F_SUM_NUMERIC);
    case F_AVG_FLOAT8:
      return average(aggregate, F_SUM_FLOAT8, F_SUM_FLOAT8);
    default:
      failed_ |= aggregate->aggfnoid >= FirstGenbkiObjectId || !combines_itself(aggregate);
      return combine_by(aggregate->aggfnoid, aggregate);
  }
}

Node* Targets::combine_by(Oid function, Aggref* part) {
  Aggref* whole = makeNode(Aggref);
  whole->aggfnoid = function;
  whole->aggtype = function == part->aggfnoid ? part->aggtype : get_func_rettype(function);
  whole->aggcollid = whole->inputcollid = part->aggcollid;
  whole->aggargtypes = lappend_oid(NIL, part->aggtype);
  Var* column = draft_.column_for(reinterpret_cast<Node*>(part));
  whole->args = lappend(NIL, makeTargetEntry(&column->xpr, 1, nullptr, false));
  whole->aggkind = AGGKIND_NORMAL;
  whole->aggno = whole->aggtransno = whole->location = -1;
  return reinterpret_cast<Node*>(whole);
}

// The same division as the server's own. Without rows the sum is NULL, and so is the result.
Node* Targets::average(const Aggref* aggregate, Oid sum, Oid sum_of_sums) {
  Node* total = combine_by(sum_of_sums, variant(aggregate, sum));
  Node* count = combine_by(F_SUM_INT8, variant(aggregate, F_COUNT_ANY));
  return sum == F_SUM_FLOAT8 ? call(F_FLOAT8DIV, total, call(F_FLOAT8_NUMERIC, count))
                             : call(F_NUMERIC_DIV, total, count);
}

}  // namespace cleave::extension
