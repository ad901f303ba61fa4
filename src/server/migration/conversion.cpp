#include "server/migration/conversion.h"

#include <array>

#include "server/bridge/names.h"
#include "server/bridge/scope.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "tsearch/ts_cache.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
}

namespace cleave::server {
namespace {

// The settings on which conversions between built-in types depend, and which every server can take.
constexpr std::array kConversionSettings{
    "TimeZone",           "timezone_abbreviations", "DateStyle",   "IntervalStyle",
    "extra_float_digits", "bytea_output",           "array_nulls", "xmloption",
    "xmlbinary",          "quote_all_identifiers"};
// A worker may lack what these name, so it gets them only where they matter.
constexpr std::array kLocaleSettings{"lc_monetary", "lc_numeric", "lc_time"};

Node* row_of_columns(Relation table) {
  RowExpr* row = makeNode(RowExpr);
  for (int at = 0; at < table->rd_att->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(table->rd_att, at);
    row->args = lappend(row->args, column->attisdropped
                                       ? static_cast<void*>(makeNullConst(INT4OID, -1, InvalidOid))
                                       : makeVar(1, column->attnum, column->atttypid,
                                                 column->atttypmod, column->attcollation, 0));
  }
  row->row_typeid = table->rd_rel->reltype;
  row->row_format = COERCE_EXPLICIT_CAST;
  row->location = -1;
  return reinterpret_cast<Node*>(row);
}

Node* without_own_identity(Node* node, RelationData* table) {
  if (node == nullptr) return nullptr;
  if (!IsA(node, Var)) {
    return expression_tree_mutator(node, as_callback(without_own_identity), table);
  }
  switch (castNode(Var, node)->varattno) {
    case InvalidAttrNumber:
      return row_of_columns(table);
    case TableOidAttributeNumber:
      return reinterpret_cast<Node*>(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
                                               ObjectIdGetDatum(table->rd_id), false, true));
    default:
      return node;
  }
}

// An object's name stands for the coordinator's OID of it. Only text search looks one up there.
Node* with_own_oids(Node* node, void* unused) {
  if (node == nullptr) return nullptr;
  if (!IsA(node, Const)) return expression_tree_mutator(node, as_callback(with_own_oids), unused);
  const auto* name = castNode(Const, node);
  if (name->consttype == REGCONFIGOID || name->consttype == REGDICTIONARYOID ||
      name->consttype == INT4OID || name->consttype == OIDOID ||
      name->consttype >= FirstNormalObjectId || !IsBinaryCoercible(name->consttype, OIDOID)) {
    return node;
  }
  Const* id =
      makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), name->constvalue, name->constisnull, true);
  return reinterpret_cast<Node*>(
      makeRelabelType(&id->xpr, name->consttype, -1, InvalidOid, COERCE_EXPLICIT_CAST));
}

// With the cast to the new type. Where there is none, the server is about to say so.
Node* with_final_cast(Oid table, const AlterTableCmd* action, Node* expression) {
  if (expression == nullptr) {
    const AttrNumber number = get_attnum(table, action->name);
    if (number <= 0) return nullptr;
    expression = reinterpret_cast<Node*>(makeVar(1, number, get_atttype(table, number), -1, 0, 0));
  }
  const Oid type = LookupTypeNameOid(nullptr, castNode(ColumnDef, action->def)->typeName, true);
  Node* cast = type == InvalidOid
                   ? nullptr
                   : coerce_to_target_type(nullptr, expression, exprType(expression), type, -1,
                                           COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  return cast != nullptr ? cast : expression;
}

bool collect(Node* node, List** nodes) {
  if (node == nullptr) return false;
  if (!IsA(node, List) && !IsA(node, CaseWhen)) *nodes = lappend(*nodes, node);
  return expression_tree_walker(node, as_callback(collect), nodes);
}

std::vector<Oid> functions_in(Node* node) {
  List* functions = NIL;
  pg_call([&] {
    check_functions_in_node(
        node,
        [](Oid function, void* found) {
          *static_cast<List**>(found) = lappend_oid(*static_cast<List**>(found), function);
          return false;
        },
        &functions);
  });
  return oids_of(functions);
}

// Of the stable functions, the built-in ones that convert a value depend only on settings.
bool differs_on_workers(Oid function) {
  const char volatility = func_volatile(function);
  if (volatility != PROVOLATILE_STABLE) return volatility == PROVOLATILE_VOLATILE;
  const std::string_view name = get_func_name(function);
  return function >= FirstNormalObjectId || get_func_nargs(function) == 0 ||
         name.starts_with("pg_") || name.starts_with("has_") || name.starts_with("current_") ||
         (name.starts_with("reg") && !name.starts_with("regexp")) || name.starts_with("to_reg") ||
         name == "age";
}

[[noreturn]] void refuse_conversion(Oid table, const char* column) {
  throw Error(sqlstate::kNotSupported, R"(cannot convert column "{}" of "{}" in this way)", column,
              relation_name(table))
      .with_detail("Workers evaluate USING, and this one could give other values there.")
      .with_hint("Use immutable functions, or add a new column and fill it with UPDATE.");
}

}  // namespace

Node* analyze_using(Oid table, const Node* raw, const char* text) {
  const OpenRelation relation(table, NoLock);
  return pg_call([&] {
    ParseState* state = make_parsestate(nullptr);
    state->p_sourcetext = text;
    addNSItemToQuery(
        state,
        addRangeTableEntryForRelation(state, relation.get(), AccessShareLock, nullptr, false, true),
        false, true, true);
    Node* analyzed = transformExpr(state, static_cast<Node*>(copyObjectImpl(raw)),
                                   EXPR_KIND_ALTER_COL_TRANSFORM);
    assign_expr_collations(state, analyzed);
    return without_own_identity(analyzed, relation.get());
  });
}

Conversion::Conversion(Oid table, const AlterTableCmd* action, const char* source)
    : settings(kConversionSettings.begin(), kConversionSettings.end()) {
  const Node* raw = castNode(ColumnDef, action->def)->raw_default;
  Node* expression = raw == nullptr ? nullptr : analyze_using(table, raw, source);
  List* nodes = NIL;
  pg_call(collect, pg_call(with_final_cast, table, action, expression), &nodes);
  for (Node* node : nodes_of<Node>(nodes)) {
    if (IsA(node, SQLValueFunction)) refuse_conversion(table, action->name);
    const Oid type = pg_call(exprType, node);
    if (type == CASHOID) settings.insert("lc_monetary");
    for (const Oid function : functions_in(node)) {
      if (pg_call(differs_on_workers, function)) refuse_conversion(table, action->name);
      if (pg_call(func_volatile, function) != PROVOLATILE_STABLE) continue;
      settings.insert(kLocaleSettings.begin(), kLocaleSettings.end());
      const std::string_view name = pg_call(get_func_name, function);
      if (name.starts_with("ts_") || name.find("to_ts") != std::string_view::npos) {
        settings.insert("default_text_search_config");
        uses.push_back({TSConfigRelationId, pg_call(getTSCurrentConfig, true)});
      }
    }
    if (IsA(node, Var)) {
      columns.insert(pg_call(get_attname, table, castNode(Var, node)->varattno, false));
    }
    uses.push_back({TypeRelationId, type});
    uses.push_back({CollationRelationId, pg_call(exprCollation, node)});
    if (IsA(node, FuncExpr))
      uses.push_back({ProcedureRelationId, castNode(FuncExpr, node)->funcid});
    if (IsA(node, OpExpr)) uses.push_back({OperatorRelationId, castNode(OpExpr, node)->opno});
  }
  const Object own_row{TypeRelationId, describe(table).reltype};
  std::erase_if(
      uses, [&](Object object) { return object.id < FirstNormalObjectId || object == own_row; });
  if (expression == nullptr) return;
  expression = pg_call(with_own_oids, expression, nullptr);
  // Constants are printed in forms that read the same under each of the settings.
  const ActAs qualified_names(GetUserId());
  set_locally("standard_conforming_strings", "on");
  set_locally("DateStyle", "ISO");
  set_locally("IntervalStyle", "postgres");
  set_locally("extra_float_digits", "3");
  clause =
      sql("USING {}", Sql::verbatim(pg_call([&] {
            return deparse_expression(expression, deparse_context_for("t", table), false, false);
          })));
}

}  // namespace cleave::server
