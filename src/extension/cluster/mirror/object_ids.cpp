#include "extension/cluster/mirror/object_ids.h"

#include "extension/cluster/sameness/origin.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

constexpr Oid kOidEquals = 607;

List* all_configurations() {
  List* configurations = NIL;
  for (const SystemRow& row : SystemRow::matching(TSConfigRelationId, InvalidOid, {})) {
    const auto& form = row.as<FormData_pg_ts_config>();
    if (pg_call(isAnyTempNamespace, form.cfgnamespace)) continue;
    configurations = pg_call(lappend_oid, configurations, form.oid);
  }
  return configurations;
}

// The functions from here to the end of this namespace call the server directly.

bool is_name(Oid type) {
  const Oid base = getBaseType(type);
  return base != OIDOID && base != OIDARRAYOID && pg_entry([&] { return holds_object_ids(base); });
}

bool is_written_as_name(Node* value) { return is_name(exprType(value)); }

Expr* id_constant(Oid type, Oid id) {
  return &makeConst(type, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(id), false, true)->xpr;
}

Expr* cast_to(Oid type, void* value) {
  return &makeRelabelType(static_cast<Expr*>(value), type, -1, InvalidOid, COERCE_EXPLICIT_CAST)
              ->xpr;
}

Node* as_number(const Const* constant) {
  auto* number = static_cast<Const*>(copyObjectImpl(constant));
  number->consttype = number->constbyval ? OIDOID : OIDARRAYOID;
  if (!number->constbyval) {
    ArrayType* elements = DatumGetArrayTypePCopy(number->constvalue);
    ARR_ELEMTYPE(elements) = OIDOID;
    number->constvalue = PointerGetDatum(elements);
  }
  return reinterpret_cast<Node*>(cast_to(constant->consttype, number));
}

Node* as_workers_configuration(Node* stored) {
  CaseExpr* choice = makeNode(CaseExpr);
  choice->casetype = REGCONFIGOID;
  choice->arg = cast_to(OIDOID, stored);
  choice->defresult = &makeNullConst(REGCONFIGOID, -1, InvalidOid)->xpr;
  const List* configurations = pg_entry(all_configurations);
  for (int at = 0; at < list_length(configurations); ++at) {
    CaseTestExpr* subject = makeNode(CaseTestExpr);
    subject->typeId = OIDOID;
    subject->typeMod = -1;
    CaseWhen* branch = makeNode(CaseWhen);
    branch->expr = make_opclause(kOidEquals, BOOLOID, false, &subject->xpr,
                                 id_constant(OIDOID, list_nth_oid(configurations, at)), InvalidOid,
                                 InvalidOid);
    branch->result = id_constant(REGCONFIGOID, list_nth_oid(configurations, at));
    choice->args = lappend(choice->args, branch);
  }
  return reinterpret_cast<Node*>(choice);
}

Node* with_stored_ids(Node* node, void* context);

bool has_named_field(Oid type) {
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return false;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int at = 0; at < fields->natts; ++at) {
    const FormData_pg_attribute* field = TupleDescAttr(fields, at);
    if (!field->attisdropped && (is_name(field->atttypid) || has_named_field(field->atttypid)))
      return true;
  }
  return false;
}

Node* as_row_of_constants(const Const* constant) {
  TupleDesc fields = lookup_rowtype_tupdesc_copy(constant->consttype, -1);
  RowExpr* row = makeNode(RowExpr);
  row->row_typeid = constant->consttype;
  row->row_format = COERCE_EXPLICIT_CAST;
  for (int at = 0; at < fields->natts; ++at) {
    const FormData_pg_attribute* field = TupleDescAttr(fields, at);
    bool is_null = true;
    const Datum value =
        GetAttributeByNum(DatumGetHeapTupleHeader(constant->constvalue), field->attnum, &is_null);
    row->args = lappend(row->args, makeConst(field->attisdropped ? INT4OID : field->atttypid, -1,
                                             field->attcollation, field->attlen, value,
                                             is_null || field->attisdropped, field->attbyval));
  }
  return reinterpret_cast<Node*>(row);
}

// Whether the value comes out of the catalog of the server that evaluates it.
bool is_looked_up(Node* value) {
  while (IsA(value, RelabelType))
    value = reinterpret_cast<Node*>(castNode(RelabelType, value)->arg);
  return (IsA(value, FuncExpr) || IsA(value, CoerceViaIO)) && is_written_as_name(value);
}

Node* with_workers_ids(Node* node, void* context) {
  if (node == nullptr || IsA(node, Const)) return node;
  if (IsA(node, CaseWhen)) {
    auto* branch = static_cast<CaseWhen*>(copyObjectImpl(node));
    branch->expr =
        reinterpret_cast<Expr*>(with_stored_ids(reinterpret_cast<Node*>(branch->expr), context));
    branch->result =
        reinterpret_cast<Expr*>(with_workers_ids(reinterpret_cast<Node*>(branch->result), context));
    return reinterpret_cast<Node*>(branch);
  }
  const bool hands_on =
      IsA(node, List) || IsA(node, NamedArgExpr) ||
      (IsA(node, RelabelType)
           ? is_written_as_name(reinterpret_cast<Node*>(castNode(RelabelType, node)->arg))
           : (IsA(node, CoalesceExpr) ||
              (IsA(node, CaseExpr) && castNode(CaseExpr, node)->arg == nullptr)) &&
                 is_written_as_name(node));
  if (hands_on) return expression_tree_mutator(node, as_callback<with_workers_ids>(), context);
  if (IsA(node, CaseExpr) && is_written_as_name(node)) {
    auto* choice = static_cast<CaseExpr*>(copyObjectImpl(node));
    Node* subject = reinterpret_cast<Node*>(std::exchange(choice->arg, nullptr));
    Node* mutated = with_workers_ids(reinterpret_cast<Node*>(choice), context);
    castNode(CaseExpr, mutated)->arg = reinterpret_cast<Expr*>(with_stored_ids(subject, context));
    return mutated;
  }
  Node* stored = with_stored_ids(node, context);
  return getBaseType(exprType(node)) == REGCONFIGOID && !is_looked_up(node)
             ? as_workers_configuration(stored)
             : stored;
}

Node* with_stored_ids(Node* node, void* context) {
  if (node == nullptr || IsA(node, Query)) return node;
  if (IsA(node, Const) && !castNode(Const, node)->constisnull) {
    const auto* constant = castNode(Const, node);
    if (is_name(constant->consttype)) return as_number(constant);
    if (has_named_field(constant->consttype)) node = as_row_of_constants(constant);
  }
  const List* operands = IsA(node, OpExpr) ? castNode(OpExpr, node)->args : NIL;
  bool looks_up = IsA(node, FuncExpr) || IsA(node, CoerceViaIO);
  for (int at = 0; at < list_length(operands); ++at)
    looks_up |= is_looked_up(static_cast<Node*>(list_nth(operands, at)));
  // A cast to a number looks nothing up.
  looks_up &= !IsA(node, FuncExpr) || castNode(FuncExpr, node)->funcid != F_INT8_OID;
  const auto mutator = looks_up ? as_callback<with_workers_ids>() : as_callback<with_stored_ids>();
  return expression_tree_mutator(node, mutator, context);
}

}  // namespace

Node* with_ids_for_workers(Node* expression) {
  return pg_call(with_stored_ids, expression, nullptr);
}

std::vector<Object> objects_with_ids_in(const Const* constant) {
  static const std::map<Oid, Oid> catalogs{{REGCLASSOID, RelationRelationId},
                                           {REGCOLLATIONOID, CollationRelationId},
                                           {REGCONFIGOID, TSConfigRelationId},
                                           {REGDICTIONARYOID, TSDictionaryRelationId},
                                           {REGNAMESPACEOID, NamespaceRelationId},
                                           {REGOPEROID, OperatorRelationId},
                                           {REGOPERATOROID, OperatorRelationId},
                                           {REGPROCOID, ProcedureRelationId},
                                           {REGPROCEDUREOID, ProcedureRelationId},
                                           {REGROLEOID, AuthIdRelationId},
                                           {REGTYPEOID, TypeRelationId}};
  const auto found = catalogs.find(constant->consttype);
  if (found == catalogs.end() || constant->constisnull ||
      DatumGetObjectId(constant->constvalue) == InvalidOid) {
    return {};
  }
  return {{found->second, DatumGetObjectId(constant->constvalue)}};
}

}  // namespace cleave::extension
