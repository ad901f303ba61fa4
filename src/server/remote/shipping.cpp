#include "server/remote/shipping.h"

extern "C" {
#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

// Apart from the public members, these functions call the server directly.
namespace cleave::server {
namespace {

bool depends_on_row(Node* node, const Bitmapset* rows) {
  if (node == nullptr) return false;
  if (IsA(node, Var)) {
    return castNode(Var, node)->varlevelsup == 0 && bms_is_member(castNode(Var, node)->varno, rows);
  }
  if (IsA(node, ArrayCoerceExpr)) {
    return depends_on_row(reinterpret_cast<Node*>(castNode(ArrayCoerceExpr, node)->arg), rows);
  }
  if (IsA(node, CaseTestExpr) || IsA(node, Aggref) || IsA(node, SubLink) || IsA(node, SubPlan) ||
      IsA(node, AlternativeSubPlan) || IsA(node, CurrentOfExpr) || IsA(node, PlaceHolderVar)) {
    return true;
  }
  return expression_tree_walker(node, as_callback(depends_on_row), const_cast<Bitmapset*>(rows));
}

// Its text is a name, which means another OID on another server.
bool is_alias_of_oid(Oid type) {
  const Oid element = get_element_type(type);
  const Oid base = element != InvalidOid ? element : type;
  return base == REGPROCOID || (base >= REGPROCEDUREOID && base <= REGTYPEOID) ||
         base == REGCONFIGOID || base == REGDICTIONARYOID || base == REGNAMESPACEOID ||
         base == REGROLEOID || base == REGCOLLATIONOID;
}

bool is_stock_configuration(const Node* node) {
  return IsA(node, Const) && castNode(Const, node)->consttype == REGCONFIGOID &&
         castNode(Const, node)->constvalue < FirstNormalObjectId;
}

bool is_cast_of_constant(Node* node) {
  if (!IsA(node, FuncExpr)) return false;
  const auto* call = castNode(FuncExpr, node);
  return call->funcid < FirstGenbkiObjectId && call->funcformat == COERCE_IMPLICIT_CAST &&
         IsA(linitial(call->args), Const) && !contain_mutable_functions(node);
}

// These are marked immutable, yet what an abbreviation such as CST means depends on the session.
bool may_use_zone_abbreviation(const FuncExpr* call, std::string_view name) {
  const bool zone_is_last = list_length(call->args) == 3 &&
                            (name == "date_trunc" || name == "date_add" || name == "date_subtract");
  if (!zone_is_last && (name != "timezone" || call->args == NIL)) return false;
  auto* zone = static_cast<Node*>(zone_is_last ? llast(call->args) : linitial(call->args));
  if (exprType(zone) != TEXTOID) return false;
  if (!IsA(zone, Const) || castNode(Const, zone)->constisnull) return true;
  const char* written = TextDatumGetCString(castNode(Const, zone)->constvalue);
  return strchr(written, '/') == nullptr && pg_strcasecmp(written, "UTC") != 0;
}

struct CollationSearch {
  Oid wanted;
  const Bitmapset* rows;
  bool found = false;
};

bool has_other_collation(Node* node, CollationSearch* search) {
  if (node == nullptr) return false;
  if (IsA(node, Var) && depends_on_row(node, search->rows) &&
      castNode(Var, node)->varcollid != InvalidOid) {
    search->found = true;
    return castNode(Var, node)->varcollid != search->wanted;
  }
  return expression_tree_walker(node, as_callback(has_other_collation), search);
}

// COLLATE does not survive planning, so the worker must arrive at the collation by itself.
bool derives_collation(Node* node, Oid collation, const Bitmapset* rows) {
  CollationSearch search{collation, rows};
  return collation == InvalidOid || (!has_other_collation(node, &search) &&
                                     (search.found || collation == DEFAULT_COLLATION_OID));
}

}  // namespace

void Shipping::allow_types_of(Relation table) {
  for (int at = 0; at < table->rd_att->natts; ++at) {
    const Oid own = TupleDescAttr(table->rd_att, at)->atttypid;
    if (own < FirstGenbkiObjectId) continue;
    const Oid base = pg_call(getBaseType, own);
    types_.insert({own, base, pg_call(get_array_type, base), pg_call(get_element_type, base)});
    extensions_.insert(pg_call(getExtensionOfObject, TypeRelationId, base));
  }
  extensions_.erase(InvalidOid);
}

bool Shipping::allows_type(Oid type) const {
  if (type >= FirstGenbkiObjectId) return types_.contains(type);
  return pg_call(get_typtype, type) != TYPTYPE_PSEUDO;
}

Node* Shipping::ship(Node* expression, const Bitmapset* rows) {
  const int kept = list_length(parameters_);
  rows_ = rows;
  refused_ = false;
  Node* shipped = pg_call([&] {
    Node* rewritten = rewrite(expression, this);
    if (hoists_constants_ && IsA(rewritten, Const)) rewritten = hoist(rewritten);
    return refused_ || contain_mutable_functions(rewritten) ? nullptr : rewritten;
  });
  if (shipped == nullptr) parameters_ = list_truncate(parameters_, kept);
  return shipped;
}

bool Shipping::keeps_collation(Node* expression, const Bitmapset* rows) {
  return pg_call([&] { return derives_collation(expression, exprCollation(expression), rows); });
}

int Shipping::add_parameter(Node* expression) {
  parameters_ = pg_call(lappend, parameters_, expression);
  return list_length(parameters_);
}

Node* Shipping::rewrite(Node* node, Shipping* self) {
  if (node == nullptr || self->refused_) return node;
  if (IsA(node, List) || IsA(node, CaseWhen) || IsA(node, TargetEntry) ||
      IsA(node, SortGroupClause)) {
    return expression_tree_mutator(node, as_callback(rewrite), self);
  }
  if (is_cast_of_constant(node)) node = eval_const_expressions(nullptr, node);
  if (self->is_hoisted(node)) return self->hoist(node);
  self->refused_ = !self->allows(node);
  if (self->refused_) return node;
  const bool outer = self->is_conditional_;
  self->is_conditional_ = outer || IsA(node, CaseExpr) || IsA(node, CoalesceExpr);
  Node* copy = expression_tree_mutator(node, as_callback(rewrite), self);
  self->is_conditional_ = outer;
  if (IsA(copy, Var)) {
    // Or it would be written as the column of a join.
    castNode(Var, copy)->varnosyn = castNode(Var, copy)->varno;
    castNode(Var, copy)->varattnosyn = castNode(Var, copy)->varattno;
  } else if (IsA(copy, OpExpr) && self->hoists_constants_) {
    const List* operands = castNode(OpExpr, copy)->args;
    for (int at = 0; at < list_length(operands); ++at) {
      void*& operand = list_nth_cell(operands, at)->ptr_value;
      if (IsA(operand, Const)) operand = self->hoist(static_cast<Node*>(operand));
    }
  }
  return copy;
}

// Equal parts share a parameter, so that a worker recognises what is grouped by.
Node* Shipping::hoist(Node* node) {
  refused_ |= !allows_type(exprType(node)) || exprType(node) == REGCONFIGOID;
  int at = 0;
  while (at < list_length(parameters_) && !equal(list_nth(parameters_, at), node)) ++at;
  if (at == list_length(parameters_)) parameters_ = lappend(parameters_, node);
  Param* parameter = makeNode(Param);
  parameter->paramkind = PARAM_EXTERN;
  parameter->paramid = at + 1;
  parameter->paramtype = exprType(node);
  parameter->paramtypmod = -1;
  return reinterpret_cast<Node*>(parameter);
}

// Constants stay in the text where they can, because the worker plans better with them.
bool Shipping::is_hoisted(Node* node) const {
  if (IsA(node, Const)) {
    const Oid type = castNode(Const, node)->consttype;
    return type >= FirstGenbkiObjectId || (is_alias_of_oid(type) && !is_stock_configuration(node));
  }
  // What a CASE may skip must not be evaluated beforehand.
  if (is_conditional_ && !IsA(node, Param) && !IsA(node, Var)) return false;
  return !depends_on_row(node, rows_) && !contain_volatile_functions(node) &&
         !expression_returns_set(node);
}

bool Shipping::allows_object(Oid catalog, Oid object) const {
  return object < FirstGenbkiObjectId ||
         extensions_.contains(getExtensionOfObject(catalog, object));
}

bool Shipping::allows_aggregate(const Aggref* aggregate) const {
  // Some of these are marked immutable, yet write times in the session's zone.
  const std::string_view name = get_func_name(aggregate->aggfnoid);
  if (aggregate->agglevelsup != 0 || aggregate->aggkind != AGGKIND_NORMAL ||
      aggregate->aggfnoid >= FirstGenbkiObjectId || name.starts_with("json") ||
      name.starts_with("xml")) {
    return false;
  }
  for (int at = 0; at < list_length(aggregate->aggorder); ++at) {
    const Oid order = list_nth_node(SortGroupClause, aggregate->aggorder, at)->sortop;
    if (!allows_object(OperatorRelationId, order)) return false;
  }
  for (int at = 0; at < list_length(aggregate->args); ++at) {
    auto* value = reinterpret_cast<Node*>(list_nth_node(TargetEntry, aggregate->args, at)->expr);
    if (!derives_collation(value, exprCollation(value), rows_)) return false;
  }
  return true;
}

bool Shipping::allows(Node* node) const {
  switch (nodeTag(node)) {
    case T_Var:
      return castNode(Var, node)->varattno > 0 ||
             castNode(Var, node)->varattno == SelfItemPointerAttributeNumber;
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
      if (!allows_object(OperatorRelationId, reinterpret_cast<OpExpr*>(node)->opno)) return false;
      break;
    case T_ScalarArrayOpExpr:
      if (!allows_object(OperatorRelationId, castNode(ScalarArrayOpExpr, node)->opno)) return false;
      break;
    case T_RowCompareExpr: {
      const auto* comparison = castNode(RowCompareExpr, node);
      for (int at = 0; at < list_length(comparison->opnos); ++at) {
        if (!allows_object(OperatorRelationId, list_nth_oid(comparison->opnos, at)) ||
            !derives_collation(static_cast<Node*>(list_nth(comparison->largs, at)),
                               list_nth_oid(comparison->inputcollids, at), rows_)) {
          return false;
        }
      }
      return true;
    }
    case T_FuncExpr: {
      const auto* call = castNode(FuncExpr, node);
      const std::string_view name = get_func_name(call->funcid);
      // The hash of an enum is that of its OID.
      if (!allows_object(ProcedureRelationId, call->funcid) || call->funcretset ||
          name.find("hash") != std::string_view::npos || may_use_zone_abbreviation(call, name) ||
          (call->args != NIL &&
           exprType(static_cast<Node*>(linitial(call->args))) == REGCONFIGOID &&
           !is_stock_configuration(static_cast<Node*>(linitial(call->args))))) {
        return false;
      }
      break;
    }
    case T_Aggref:
      if (!allows_aggregate(castNode(Aggref, node))) return false;
      break;
    case T_SubscriptingRef:
      if (castNode(SubscriptingRef, node)->refassgnexpr != nullptr) return false;
      break;
    case T_Const:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_RelabelType:
    case T_CoalesceExpr:
    case T_MinMaxExpr:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_ArrayExpr:
      break;
    default:
      return false;
  }
  return allows_type(exprType(node)) && derives_collation(node, exprInputCollation(node), rows_);
}

}  // namespace cleave::server
