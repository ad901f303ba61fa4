#include "extension/cluster/sameness/shipping.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/sameness/origin.h"
#include "extension/cluster/sameness/spelling.h"

extern "C" {
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

// The functions up to the end of this namespace may raise a server error.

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
  return expression_tree_walker(node, as_callback<depends_on_row>(), const_cast<Bitmapset*>(rows));
}

bool is_cast_of_constant(Node* node) {
  if (!IsA(node, FuncExpr)) return false;
  const auto* call = castNode(FuncExpr, node);
  return call->funcid < FirstGenbkiObjectId && call->funcformat == COERCE_IMPLICIT_CAST &&
         IsA(linitial(call->args), Const) && !contain_mutable_functions(node);
}

// What an abbreviation such as CST means depends on the session, and a plan outlasts its settings.
bool may_use_zone_abbreviation(const FuncExpr* call) {
  const Node* zone = nullptr;
  switch (call->funcid) {
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
      zone = static_cast<Node*>(linitial(call->args));
      break;
#ifdef F_DATE_ADD_TIMESTAMPTZ_INTERVAL_TEXT
    case F_DATE_ADD_TIMESTAMPTZ_INTERVAL_TEXT:
    case F_DATE_SUBTRACT_TIMESTAMPTZ_INTERVAL_TEXT:
#endif
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
      zone = static_cast<Node*>(llast(call->args));
      break;
    default:
      return false;
  }
  if (!IsA(zone, Const) || castNode(Const, zone)->constisnull) return true;
  const char* written = TextDatumGetCString(castNode(Const, zone)->constvalue);
  return strchr(written, '/') == nullptr && pg_strcasecmp(written, "UTC") != 0;
}

// The text search configuration that a call names by a constant, if it does.
Oid configuration_of(const Node* node) {
  if (!IsA(node, FuncExpr) || castNode(FuncExpr, node)->args == NIL) return InvalidOid;
  const void* first = linitial(castNode(FuncExpr, node)->args);
  if (castNode(FuncExpr, node)->funcid >= FirstGenbkiObjectId || !IsA(first, Const))
    return InvalidOid;
  const auto* name = static_cast<const Const*>(first);
  return name->consttype == REGCONFIGOID && !name->constisnull ? DatumGetObjectId(name->constvalue)
                                                               : InvalidOid;
}

HeapTuple copy_of_row(int cache, Oid object) {
  HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(object));
  if (row == nullptr) elog(ERROR, "cache lookup failed for object %u", object);
  return row;
}

const FormData_pg_proc* function_form(Oid function) {
  return reinterpret_cast<Form_pg_proc>(GETSTRUCT(copy_of_row(PROCOID, function)));
}

bool has_grants(Oid function) {
  return !heap_attisnull(copy_of_row(PROCOID, function), Anum_pg_proc_proacl, nullptr);
}

bool list_parts(Node* node, List** parts) {
  if (node == nullptr) return false;
  *parts = lappend(*parts, node);
  return expression_tree_walker(node, as_callback<list_parts>(), parts);
}

List* functions_called_by(Node* node) {
  List* functions = NIL;
  check_functions_in_node(
      node,
      [](Oid function, void* found) {
        *static_cast<List**>(found) = lappend_oid(*static_cast<List**>(found), function);
        return false;
      },
      static_cast<void*>(&functions));
  return functions;
}

// Those by which the type compares its values, in turn.
List* types_within(Oid type) {
  if (get_element_type(type) != InvalidOid) return lappend_oid(NIL, get_element_type(type));
  if (getBaseType(type) != type) return lappend_oid(NIL, getBaseType(type));
  List* fields = NIL;
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return fields;
  TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
  for (int at = 0; at < columns->natts; ++at) {
    const FormData_pg_attribute* field = TupleDescAttr(columns, at);
    if (!field->attisdropped) fields = lappend_oid(fields, field->atttypid);
  }
  return fields;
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
  return expression_tree_walker(node, as_callback<has_other_collation>(), search);
}

// COLLATE does not survive planning, so the worker must arrive at the collation by itself.
bool derives_collation(Node* node, Oid collation, const Bitmapset* rows) {
  CollationSearch search{collation, rows};
  return collation == InvalidOid || (!has_other_collation(node, &search) &&
                                     (search.found || collation == DEFAULT_COLLATION_OID));
}

}  // namespace

bool Shipping::depends_on_server(Oid function) {
  switch (function) {
    // An enum is stored, and hashed, as the OID of its label.
    case F_HASHENUM:
    case F_HASHENUMEXTENDED:
    case F_HASH_ARRAY:
    case F_HASH_ARRAY_EXTENDED:
    case F_HASH_RECORD:
    case F_HASH_RECORD_EXTENDED:
    case F_HASH_RANGE:
    case F_HASH_RANGE_EXTENDED:
    case F_HASH_MULTIRANGE:
    case F_HASH_MULTIRANGE_EXTENDED:
    case F_RECORD_IMAGE_LT:
    case F_RECORD_IMAGE_LE:
    case F_RECORD_IMAGE_GT:
    case F_RECORD_IMAGE_GE:
    case F_BTRECORDIMAGECMP:
    // These read bytea_output, quote_all_identifiers, and the timeline.
    case F_BYTEAOUT:
    case F_QUOTE_IDENT:
    case F_PG_WALFILE_NAME:
    case F_PG_WALFILE_NAME_OFFSET:
      return true;
    default:
      return false;
  }
}

void Shipping::allow_types_of(Relation table) {
  tables_.push_back(table->rd_id);
  for (int at = 0; at < table->rd_att->natts; ++at) {
    const Oid own = TupleDescAttr(table->rd_att, at)->atttypid;
    if (own < FirstGenbkiObjectId) continue;
    const Oid base = pg_call(getBaseType, own);
    const Oid element = pg_call(get_element_type, base);
    types_.insert({own, base, pg_call(get_array_type, base), element});
    extensions_.insert(
        pg_call(getExtensionOfObject, TypeRelationId, element != InvalidOid ? element : base));
  }
  extensions_.erase(InvalidOid);
}

bool Shipping::allows_type(Oid type) const {
  const bool exists = type >= FirstGenbkiObjectId ? types_.contains(type)
                                                  : pg_call(get_typtype, type) != TYPTYPE_PSEUDO;
  return exists && compares_alike(type);
}

// No text names the operators by which ORDER BY, GROUP BY, DISTINCT, GREATEST and the functions of
// arrays compare. They are those of the type's default operator classes.
bool Shipping::compares_alike(Oid type) const {
  // It holds the OIDs of roles, and travels by their names.
  if (type == ACLITEMOID) return false;
  const TypeCacheEntry* entry =
      pg_call(lookup_type_cache, type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);
  return allows_object(OperatorFamilyRelationId, entry->btree_opf) &&
         allows_object(OperatorFamilyRelationId, entry->hash_opf) &&
         std::ranges::all_of(oids_of(pg_call(types_within, type)),
                             [&](Oid inner) { return compares_alike(inner); });
}

Node* Shipping::ship(Node* expression, const Bitmapset* rows) {
  const int kept = list_length(parameters_);
  rows_ = rows;
  refused_ = false;
  Node* shipped = pg_call([&] {
    Node* rewritten = rewrite(expression, this);
    if (hoists_constants_ && IsA(rewritten, Const)) rewritten = hoist(rewritten);
    return refused_ ? nullptr : rewritten;
  });
  if (shipped == nullptr) parameters_ = list_truncate(parameters_, kept);
  return spelled_out(shipped);
}

// The worker has been given all that the definition uses, so only what that does is in question.
bool Shipping::is_same_everywhere(Node* definition, Relation table) {
  Shipping shipping;
  shipping.allow_types_of(table);
  List* parts = NIL;
  pg_call(list_parts, definition, &parts);
  return std::ranges::all_of(nodes_of<Node>(parts), [&](Node* part) {
    return !IsA(part, SQLValueFunction) && !IsA(part, CoerceToDomain) && !IsA(part, XmlExpr) &&
           shipping.allows_calls_of(part);
  });
}

bool Shipping::keeps_collation(Node* expression, const Bitmapset* rows) {
  return pg_call([&] { return derives_collation(expression, exprCollation(expression), rows); });
}

int Shipping::add_parameter(Node* expression) {
  parameters_ = pg_call(lappend, parameters_, expression);
  return list_length(parameters_);
}

// This and the next two call the server directly, so they own nothing with a destructor.
Node* Shipping::rewrite(Node* node, Shipping* self) {
  if (node == nullptr || self->refused_) return node;
  if (IsA(node, List) || IsA(node, CaseWhen) || IsA(node, TargetEntry) ||
      IsA(node, SortGroupClause)) {
    return expression_tree_mutator(node, as_callback<rewrite>(), self);
  }
  if (is_cast_of_constant(node)) node = eval_const_expressions(nullptr, node);
  if (self->is_hoisted(node)) return self->hoist(node);
  self->refused_ = !self->allows(node);
  if (self->refused_) return node;
  if (configuration_of(node) != InvalidOid) {
    // The constant stays, and is written as the name by which the worker finds its own.
    auto* call = static_cast<FuncExpr*>(copyObjectImpl(node));
    for (int at = 1; at < list_length(call->args); ++at) {
      void*& argument = list_nth_cell(call->args, at)->ptr_value;
      argument = rewrite(static_cast<Node*>(argument), self);
    }
    return reinterpret_cast<Node*>(call);
  }
  const bool outer = self->is_conditional_;
  self->is_conditional_ = outer || IsA(node, CaseExpr) || IsA(node, CoalesceExpr);
  Node* copy = expression_tree_mutator(node, as_callback<rewrite>(), self);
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
  const Oid type = exprType(node);
  // A parameter has the collation of its type, and only the default one yields to a column's.
  const Oid collation = get_typcollation(type);
  refused_ |= !allows_type(type) ||
              (collation != DEFAULT_COLLATION_OID && collation != exprCollation(node));
  int at = 0;
  while (at < list_length(parameters_) && !equal(list_nth(parameters_, at), node)) ++at;
  if (at == list_length(parameters_)) parameters_ = lappend(parameters_, node);
  Param* parameter = makeNode(Param);
  parameter->paramkind = PARAM_EXTERN;
  parameter->paramid = at + 1;
  parameter->paramtype = type;
  parameter->paramtypmod = -1;
  return reinterpret_cast<Node*>(parameter);
}

// Constants stay in the text where they can, because the worker plans better with them.
bool Shipping::is_hoisted(Node* node) const {
  if (IsA(node, Const)) {
    const Oid type = castNode(Const, node)->consttype;
    // Workers store the coordinator's OIDs, which a name in the text would not stand for.
    return type >= FirstGenbkiObjectId || holds_object_ids(type);
  }
  // What a CASE may skip must not be evaluated beforehand.
  if (is_conditional_ && !IsA(node, Param) && !IsA(node, Var)) return false;
  return !depends_on_row(node, rows_) && !contain_volatile_functions(node) &&
         !expression_returns_set(node);
}

bool Shipping::allows_object(Oid catalog, Oid object) const {
  return object < FirstNormalObjectId ||
         (!extensions_.empty() &&
          extensions_.contains(pg_call(getExtensionOfObject, catalog, object)));
}

bool Shipping::allows_function(Oid function) const {
  const FormData_pg_proc* form = pg_call(function_form, function);
  // Workers do not know who may call it.
  if (form->provolatile != PROVOLATILE_IMMUTABLE || form->proretset ||
      pg_call(has_grants, function)) {
    return false;
  }
  if (function < FirstGenbkiObjectId) {
    return is_untouched_stock(ProcedureRelationId, function) && !depends_on_server(function);
  }
  // A body in another language can call anything, and a function of any type can print a value
  // under the session's settings.
  return (form->prolang == ClanguageId || form->prolang == INTERNALlanguageId) &&
         std::none_of(form->proargtypes.values, form->proargtypes.values + form->pronargs,
                      [](Oid type) { return pg_call(get_typtype, type) == TYPTYPE_PSEUDO; }) &&
         allows_object(ProcedureRelationId, function) && !was_copied(ProcedureRelationId, function);
}

bool Shipping::allows_configuration(Oid configuration) const {
  return is_untouched_stock(TSConfigRelationId, configuration) ||
         std::ranges::any_of(tables_, [&](Oid table) {
           const std::optional<Shard> shard = find_shard(table);
           return was_copied_with(shard ? shard->table : table, TSConfigRelationId, configuration);
         });
}

bool Shipping::allows_calls_of(Node* node) const {
  if (!std::ranges::all_of(oids_of(pg_call(functions_called_by, node)),
                           [&](Oid function) { return allows_function(function); })) {
    return false;
  }
  if (!IsA(node, FuncExpr)) return true;
  if (const Oid configuration = configuration_of(node)) return allows_configuration(configuration);
  // Operators only compare OIDs. A function would look one up in the worker's catalog.
  const auto* call = castNode(FuncExpr, node);
  const FormData_pg_proc* form = pg_call(function_form, call->funcid);
  return !pg_call(may_use_zone_abbreviation, call) &&
         (call->funcid == F_INT8_OID ||
          std::none_of(form->proargtypes.values, form->proargtypes.values + form->pronargs,
                       holds_object_ids));
}

bool Shipping::allows_collation(Node* node, Oid collation) const {
  return pg_call(derives_collation, node, collation, rows_);
}

bool Shipping::allows_aggregate(const Aggref* aggregate) const {
  if (aggregate->agglevelsup != 0 || aggregate->aggkind != AGGKIND_NORMAL ||
      aggregate->aggfnoid >= FirstGenbkiObjectId) {
    return false;
  }
  // An aggregate can be marked immutable although its steps are not.
  const auto* steps = reinterpret_cast<Form_pg_aggregate>(
      GETSTRUCT(pg_call(copy_of_row, AGGFNOID, aggregate->aggfnoid)));
  if (!allows_function(steps->aggtransfn) ||
      (steps->aggfinalfn != InvalidOid && !allows_function(steps->aggfinalfn))) {
    return false;
  }
  return std::ranges::all_of(nodes_of<SortGroupClause>(aggregate->aggorder),
                             [&](const SortGroupClause* order) {
                               return allows_object(OperatorRelationId, order->sortop);
                             }) &&
         std::ranges::all_of(nodes_of<TargetEntry>(aggregate->args), [&](TargetEntry* argument) {
           return keeps_collation(reinterpret_cast<Node*>(argument->expr), rows_);
         });
}

bool Shipping::allows_rows(const RowCompareExpr* comparison) const {
  for (int at = 0; at < list_length(comparison->opnos); ++at) {
    if (!allows_object(OperatorRelationId, list_nth_oid(comparison->opnos, at)) ||
        !allows_collation(static_cast<Node*>(list_nth(comparison->largs, at)),
                          list_nth_oid(comparison->inputcollids, at))) {
      return false;
    }
  }
  return true;
}

// It may be what the planner has left of COLLATE, or a cast that the site has declared.
bool Shipping::allows_relabeling(const RelabelType* relabeling) const {
  auto* value = reinterpret_cast<Node*>(relabeling->arg);
  const Oid collation = pg_call(exprCollation, value);
  return (collation == relabeling->resultcollid || collation == InvalidOid ||
          relabeling->resultcollid == InvalidOid) &&
         !is_sites_cast(pg_call(exprType, value), relabeling->resulttype);
}

bool Shipping::allows_kind(Node* node) const {
  switch (nodeTag(node)) {
    case T_Var:
      return castNode(Var, node)->varattno > 0 ||
             castNode(Var, node)->varattno == SelfItemPointerAttributeNumber;
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
      return allows_object(OperatorRelationId, reinterpret_cast<OpExpr*>(node)->opno);
    case T_ScalarArrayOpExpr:
      return allows_object(OperatorRelationId, castNode(ScalarArrayOpExpr, node)->opno);
    case T_RowCompareExpr:
      return allows_rows(castNode(RowCompareExpr, node));
    case T_Aggref:
      return allows_aggregate(castNode(Aggref, node));
    case T_SubscriptingRef:
      return castNode(SubscriptingRef, node)->refassgnexpr == nullptr;
    case T_RelabelType:
      return allows_relabeling(castNode(RelabelType, node));
    case T_FuncExpr:
    case T_Const:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_CoalesceExpr:
    case T_MinMaxExpr:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_ArrayExpr:
      return true;
    default:
      return false;
  }
}

bool Shipping::allows(Node* node) const {
  if (!allows_kind(node)) return false;
  // The worker has the type of any column.
  if (IsA(node, Var)) return compares_alike(castNode(Var, node)->vartype);
  return allows_calls_of(node) && allows_type(pg_call(exprType, node)) &&
         allows_collation(node, pg_call(exprInputCollation, node));
}

}  // namespace cleave::extension
