#include "extension/ddl/carry/conversion.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/expression.h"
#include "extension/cluster/sameness/shipping.h"
#include "extension/ddl/carry/computed.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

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
    return expression_tree_mutator(node, as_callback<without_own_identity>(), table);
  }
  switch (castNode(Var, node)->varattno) {
    case InvalidAttrNumber:
      return row_of_columns(table);
    case TableOidAttributeNumber:
      // There it is the coordinator that asks, and it means the shard.
      if (this_node() != kCoordinator) return node;
      return reinterpret_cast<Node*>(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
                                               ObjectIdGetDatum(table->rd_id), false, true));
    default:
      return node;
  }
}

// With the cast to the new type, but for its length and a domain's checks, which a worker applies.
// Null if there is no such cast, as the server is about to say.
Node* with_final_cast(Oid table, const AlterTableCmd* action, Node* expression) {
  const AttrNumber number = get_attnum(table, action->name);
  const Oid type = LookupTypeNameOid(nullptr, castNode(ColumnDef, action->def)->typeName, true);
  if (number <= 0 || type == InvalidOid) return nullptr;
  if (expression == nullptr) {
    Var* column = makeVar(1, number, InvalidOid, -1, InvalidOid, 0);
    get_atttypetypmodcoll(table, number, &column->vartype, &column->vartypmod, &column->varcollid);
    expression = reinterpret_cast<Node*>(column);
  }
  Node* cast = coerce_to_target_type(nullptr, static_cast<Node*>(copyObjectImpl(expression)),
                                     exprType(expression), getBaseType(type), -1,
                                     COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  if (cast != nullptr) assign_expr_collations(make_parsestate(nullptr), cast);
  return cast;
}

bool collect(Node* node, List** nodes) {
  if (node == nullptr) return false;
  if (IsA(node, Var) || IsA(node, RowExpr) || IsA(node, CoerceViaIO))
    *nodes = lappend(*nodes, node);
  return expression_tree_walker(node, as_callback<collect>(), nodes);
}

// Whether its text and its casts depend on no more than the settings that every request carries.
bool has_portable_text(Oid type) {
  switch (getBaseType(type)) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case FLOAT4OID:
    case FLOAT8OID:
    case NUMERICOID:
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case UUIDOID:
    case JSONOID:
    case JSONBOID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case INTERVALOID:
      return true;
    default:
      return type_is_enum(getBaseType(type));
  }
}

// Many built-in casts are stable only because of those settings. Runs under pg_call.
Node* without_portable_casts(Node* node) {
  Node* operand = nullptr;
  if (IsA(node, CoerceViaIO)) {
    operand = reinterpret_cast<Node*>(castNode(CoerceViaIO, node)->arg);
  } else if (IsA(node, FuncExpr)) {
    const auto* call = castNode(FuncExpr, node);
    if (call->funcid < FirstNormalObjectId &&
        (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST)) {
      operand = static_cast<Node*>(linitial(call->args));
    }
  }
  return operand != nullptr && has_portable_text(exprType(node)) &&
                 has_portable_text(exprType(operand))
             ? without_portable_casts(operand)
             : node;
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

Conversion::Conversion(Oid table, const std::vector<Oid>& relations, const AlterTableCmd* action,
                       const char* source) {
  const Node* raw = castNode(ColumnDef, action->def)->raw_default;
  Node* expression = raw == nullptr ? nullptr : analyze_using(table, raw, source);
  Node* converted = pg_call(with_final_cast, table, action, expression);
  if (converted == nullptr) return;
  const OpenRelation relation(table, NoLock);
  List* parts = NIL;
  pg_call(collect, converted, &parts);
  for (Node* part : nodes_of<Node>(parts)) {
    if (IsA(part, Var)) {
      is_computed_here |= castNode(Var, part)->varattno < 0;
    } else if (IsA(part, RowExpr)) {
      reads_whole_row |= castNode(RowExpr, part)->row_typeid == relation->rd_rel->reltype;
    } else {
      is_computed_here |= pg_call(without_portable_casts, part) == part;
    }
  }
  is_computed_here |=
      reads_whole_row ||
      !Shipping::is_same_everywhere(pg_call(without_portable_casts, converted), relation.get());
  if (is_computed_here) {
    const AttrNumber column = pg_call(get_attnum, table, action->name);
    for (const Oid member : relations) {
      if (node_of_stub(member)) send_computed_values(member, table, column, converted);
    }
    clause = sql("USING {}", computed_value(column, pg_call(exprType, converted)));
    return;
  }
  uses = objects_in(converted);
  for (const Node* part : nodes_of<Node>(parts)) {
    if (!IsA(part, Var)) continue;
    columns.insert(pg_call(get_attname, table, castNode(Var, part)->varattno, false));
  }
  if (expression != nullptr) clause = sql("USING {}", exact_text(expression, table));
}

}  // namespace cleave::extension
