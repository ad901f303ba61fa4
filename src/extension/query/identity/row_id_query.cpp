// Everything here calls the server directly.

#include <array>

#include "extension/catalog/lookup.h"
#include "extension/catalog/versions.h"
#include "extension/pg/scope.h"
#include "extension/query/identity/row_id_planning.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

Oid known_row_id = InvalidOid;

bool is_ctid(const Node* node) {
  return IsA(node, Var) && castNode(Var, node)->varattno == SelfItemPointerAttributeNumber;
}

bool is_written_in_sql(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang;
  ReleaseSysCache(row);
  return language == SQLlanguageId;
}

// The query that the planner would put in place of a function in FROM, out of the hook's sight.
Query* inlined_body(const RangeTblEntry* entry, PlannerGlobal** dependencies) {
  if (entry->rtekind != RTE_FUNCTION) return nullptr;
  const Node* call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
  if (!IsA(call, FuncExpr) || !castNode(FuncExpr, call)->funcretset ||
      castNode(FuncExpr, call)->funcid < FirstNormalObjectId ||
      !is_written_in_sql(castNode(FuncExpr, call)->funcid)) {
    return nullptr;
  }
  if (*dependencies == nullptr) *dependencies = makeNode(PlannerGlobal);
  PlannerInfo* root = makeNode(PlannerInfo);
  root->glob = *dependencies;
  root->parse = makeNode(Query);
  auto* copy = static_cast<RangeTblEntry*>(copyObjectImpl(entry));
  copy->functions = reinterpret_cast<List*>(
      eval_const_expressions(root, reinterpret_cast<Node*>(copy->functions)));
  return inline_set_returning_function(root, copy);
}

// Also in the bodies of the functions that the planner would inline.
bool mentions_ctid(Node* node, PlannerGlobal** dependencies) {
  if (node == nullptr) return false;
  if (!IsA(node, Query)) {
    return is_ctid(node) ||
           expression_tree_walker(node, as_callback<mentions_ctid>(), dependencies);
  }
  auto* query = castNode(Query, node);
  for (int at = 0; at < list_length(query->rtable); ++at) {
    Query* body = inlined_body(list_nth_node(RangeTblEntry, query->rtable, at), dependencies);
    if (mentions_ctid(reinterpret_cast<Node*>(body), dependencies)) return true;
  }
  return query_tree_walker(query, as_callback<mentions_ctid>(), dependencies, 0);
}

struct Rewrite {
  // The query levels, innermost first.
  List* levels;
  PlannerGlobal* dependencies;
  bool has_ids = false;
};

void inline_functions_with_ctids(const Query* query, PlannerGlobal** dependencies) {
  for (int at = 0; at < list_length(query->rtable); ++at) {
    auto* entry = list_nth_node(RangeTblEntry, query->rtable, at);
    Query* body = inlined_body(entry, dependencies);
    if (!mentions_ctid(reinterpret_cast<Node*>(body), dependencies)) continue;
    entry->rtekind = RTE_SUBQUERY;
    entry->subquery = body;
    entry->functions = NIL;
  }
}

Node* id_for(Var* place, const Rewrite& rewrite) {
  const Query* query = list_nth_node(Query, rewrite.levels, static_cast<int>(place->varlevelsup));
  const RangeTblEntry* table = rt_fetch(place->varno, query->rtable);
  if (table->rtekind != RTE_RELATION || table->relkind != RELKIND_PARTITIONED_TABLE ||
      !pg_entry([&] { return find_distributed_table(table->relid).has_value(); })) {
    return reinterpret_cast<Node*>(place);
  }
  auto* shard = static_cast<Var*>(copyObjectImpl(place));
  shard->varattno = shard->varattnosyn = TableOidAttributeNumber;
  shard->vartype = OIDOID;
  Expr* id = row_id_call("row_id", &shard->xpr, &place->xpr);
  known_row_id = castNode(FuncExpr, id)->funcid;
  return reinterpret_cast<Node*>(id);
}

Node* with_row_ids(Node* node, Rewrite* rewrite) {
  if (node == nullptr) return nullptr;
  if (is_ctid(node)) {
    Node* id = id_for(castNode(Var, node), *rewrite);
    rewrite->has_ids |= id != node;
    return id;
  }
  // Routing may have a query planned a second time.
  if (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == known_row_id) return node;
  if (!IsA(node, Query)) return expression_tree_mutator(node, as_callback<with_row_ids>(), rewrite);
  auto* query = castNode(Query, node);
  inline_functions_with_ctids(query, &rewrite->dependencies);
  rewrite->levels = lcons(query, rewrite->levels);
  query_tree_mutator(query, as_callback<with_row_ids>(), rewrite, QTW_DONT_COPY_QUERY);
  rewrite->levels = list_delete_first(rewrite->levels);
  return node;
}

// A trigger's OLD.ctid and NEW.ctid arrive as parameters, and would pass any test with <>.
Node* with_checked_parameters(Node* node, void* /*unused*/) {
  if (node == nullptr) return nullptr;
  if (IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXTERN &&
      castNode(Param, node)->paramtype == TIDOID) {
    Const* none = makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), 0, false, true);
    return reinterpret_cast<Node*>(
        row_id_call("compared_id", &none->xpr, reinterpret_cast<Expr*>(node)));
  }
  const auto again = as_callback<with_checked_parameters>();
  if (!IsA(node, Query)) return expression_tree_mutator(node, again, nullptr);
  query_tree_mutator(castNode(Query, node), again, nullptr, QTW_DONT_COPY_QUERY);
  return node;
}

}  // namespace

const PlannerGlobal* put_row_ids_in(Query* query) {
  Rewrite rewrite{NIL, nullptr};
  if (!mentions_ctid(reinterpret_cast<Node*>(query), &rewrite.dependencies)) return nullptr;
  with_row_ids(reinterpret_cast<Node*>(query), &rewrite);
  if (rewrite.has_ids) with_checked_parameters(reinterpret_cast<Node*>(query), nullptr);
  return rewrite.dependencies;
}

Oid row_id_function() { return known_row_id; }

Expr* row_id_call(const char* function, Expr* shard, Expr* argument) {
  const Oid type = getBaseType(exprType(reinterpret_cast<Node*>(argument)));
  const std::array<Oid, 2> types{OIDOID, type};
  const Oid id = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(function),
                                 PointerGetDatum(buildoidvector(types.data(), types.size())),
                                 ObjectIdGetDatum(get_namespace_oid("cleave_internal", false)));
  if (id == InvalidOid) {
    pg_entry([] { throw version_mismatch(read_extension_version().value_or("")); });
  }
  return &makeFuncExpr(id, type, lappend(lappend(NIL, shard), argument), InvalidOid, InvalidOid,
                       COERCE_EXPLICIT_CALL)
              ->xpr;
}

}  // namespace cleave::extension
