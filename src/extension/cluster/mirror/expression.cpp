#include "extension/cluster/mirror/expression.h"

#include "extension/cluster/mirror/object_ids.h"
#include "extension/cluster/sameness/origin.h"
#include "extension/cluster/sameness/shipping.h"
#include "extension/cluster/sameness/spelling.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/codec.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// These four may raise a server error.
bool has_body(Oid function) {
  HeapTuple row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) elog(ERROR, "cache lookup failed for function %u", function);
  const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang;
  return language != ClanguageId && language != INTERNALlanguageId;
}

bool calls_what_depends_on_server(Node* node, void* context) {
  if (node == nullptr) return false;
  return check_functions_in_node(
             node, [](Oid function, void*) { return Shipping::depends_on_server(function); },
             nullptr) ||
         expression_tree_walker(node, as_callback<calls_what_depends_on_server>(), context);
}

bool list_written_parts(Node* node, List** parts) {
  if (node == nullptr) return false;
  *parts = lappend(*parts, node);
  return raw_expression_tree_walker(node, as_callback<list_written_parts>(), parts);
}

bool list_nested_parts(Node* node, List** parts) {
  if (node == nullptr) return false;
  if (IsA(node, Query)) {
    return query_tree_walker(castNode(Query, node), as_callback<list_nested_parts>(), parts, 0);
  }
  *parts = lappend(*parts, node);
  return expression_tree_walker(node, as_callback<list_nested_parts>(), parts);
}

// The server leaves out the schema of what is built in. But a worker reads a definition under the
// caller's search_path, on which an operator for int[] would be preferred to that for any array.
std::string with_system_schema(std::string text) {
  List* parts = NIL;
  pg_call([&] {
    list_written_parts(
        linitial_node(RawStmt, raw_parser(text.c_str(), RAW_PARSE_PLPGSQL_EXPR))->stmt, &parts);
  });
  // From the end, so that the other places stay valid.
  std::map<std::size_t, std::string, std::greater<>> insertions;
  for (Node* part : nodes_of<Node>(parts)) {
    if (IsA(part, FuncCall) && list_length(castNode(FuncCall, part)->funcname) == 1) {
      insertions[castNode(FuncCall, part)->location] += "pg_catalog.";
    } else if (IsA(part, A_Expr)) {
      const auto* call = castNode(A_Expr, part);
      if ((call->kind != AEXPR_OP && call->kind != AEXPR_OP_ANY && call->kind != AEXPR_OP_ALL) ||
          list_length(call->name) != 1) {
        continue;
      }
      insertions[call->location] += "OPERATOR(pg_catalog.";
      insertions[call->location + strlen(strVal(linitial(call->name)))].insert(0, ")");
    }
  }
  for (const auto& [place, insertion] : insertions) text.insert(place, insertion);
  return text;
}

Object cast_between(Expr* from, Oid to) {
  return {CastRelationId, pg_call([&] {
            return GetSysCacheOid2(
                CASTSOURCETARGET, Anum_pg_cast_oid,
                ObjectIdGetDatum(getBaseType(exprType(reinterpret_cast<Node*>(from)))),
                ObjectIdGetDatum(to));
          })};
}

std::vector<Object> objects_named_by(Node* part) {
  const auto type = [&] { return Object{TypeRelationId, pg_call(exprType, part)}; };
  switch (nodeTag(part)) {
    case T_Const: {
      std::vector<Object> objects = objects_with_ids_in(castNode(Const, part));
      objects.insert(objects.end(),
                     {type(), {CollationRelationId, castNode(Const, part)->constcollid}});
      return objects;
    }
    case T_FuncExpr:
      return {{ProcedureRelationId, castNode(FuncExpr, part)->funcid}};
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_ScalarArrayOpExpr: {
      const Oid operation = IsA(part, ScalarArrayOpExpr) ? castNode(ScalarArrayOpExpr, part)->opno
                                                         : reinterpret_cast<OpExpr*>(part)->opno;
      return {{OperatorRelationId, operation},
              {ProcedureRelationId, pg_call(get_opcode, operation)}};
    }
    case T_CollateExpr:
      return {{CollationRelationId, castNode(CollateExpr, part)->collOid}};
    case T_RelabelType:
      return {type(), cast_between(castNode(RelabelType, part)->arg, type().id)};
    case T_CoerceViaIO:
      return {type(), cast_between(castNode(CoerceViaIO, part)->arg, type().id)};
    case T_ArrayCoerceExpr:
    case T_ArrayExpr:
    case T_CoerceToDomain:
    case T_RowExpr:
      return {type()};
    default:
      return {};
  }
}

}  // namespace

Sql exact_text(Node* expression, Oid table) {
  Node* exact = spelled_out(with_ids_for_workers(expression));
  const PortableFormats formats(PortableFormats::Forms::text_too);
  List* names =
      table != InvalidOid ? pg_call(deparse_context_for, pg_call(get_rel_name, table), table) : NIL;
  return Sql::verbatim(with_system_schema(pg_call(deparse_expression, exact, names, false, false)));
}

std::vector<Object> objects_in(Node* expression) {
  List* parts = NIL;
  pg_call(list_nested_parts, spelled_out(with_ids_for_workers(expression)), &parts);
  std::set<Object> objects;
  for (Node* part : nodes_of<Node>(parts)) {
    for (const Object object : objects_named_by(part)) {
      if (!is_untouched_stock(object.catalog, object.id)) objects.insert(object);
    }
  }
  return {objects.begin(), objects.end()};
}

bool needs_coordinator(Node* check) {
  return pg_call(contain_mutable_functions, check) ||
         pg_call(calls_what_depends_on_server, check, nullptr) ||
         std::ranges::any_of(objects_in(check), [](Object object) {
           return object.catalog == ProcedureRelationId && pg_call(has_body, object.id);
         });
}

std::optional<Sql> exact_body(Node* body) {
  Node* exact = spelled_out(body);
  if (pg_call(equal, exact, body)) return std::nullopt;
  const auto text_of = [](Query* query) {
    return Sql::verbatim(pg_call(pg_get_querydef, query, false));
  };
  if (IsA(exact, Query)) return text_of(castNode(Query, exact));
  std::vector<Sql> statements;
  for (Query* query : nodes_of<Query>(linitial_node(List, castNode(List, exact))))
    statements.push_back(text_of(query));
  return sql("BEGIN ATOMIC {}; END", Sql::join(statements, "; "));
}

}  // namespace cleave::extension
