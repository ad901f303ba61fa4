// Changes calls of the server's functions for publications and slots. The server calls a built-in
// function without consulting the catalog or a hook, so the plan must change.

#include "extension/capture/publication/hooks.h"
#include "extension/catalog/scan.h"
#include "extension/pg/scope.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// InvalidOid where the extension is not installed.
Oid find_own_function(const char* name, std::initializer_list<Oid> arguments) {
  if (!pg_entry(extension_installed)) return InvalidOid;
  return GetSysCacheOid3(
      PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
      PointerGetDatum(buildoidvector(arguments.begin(), static_cast<int>(arguments.size()))),
      ObjectIdGetDatum(get_namespace_oid("cleave_internal", false)));
}

void list_tables_for_shards(FuncExpr* call) {
  const Oid replacement = exprType(static_cast<Node*>(linitial(call->args))) == TEXTARRAYOID
                              ? find_own_function("tables_of_publications", {TEXTARRAYOID})
                              : find_own_function("publication_tables", {TEXTOID});
  if (replacement != InvalidOid) call->funcid = replacement;
}

void stop_at_holds(FuncExpr* call) {
  const Oid limit = find_own_function("readable_up_to", {NAMEOID, LSNOID});
  if (limit == InvalidOid || IsA(lsecond(call->args), NamedArgExpr)) return;
  List* arguments =
      lappend(lappend(NIL, copyObjectImpl(linitial(call->args))), lsecond(call->args));
  lsecond(call->args) =
      makeFuncExpr(limit, LSNOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

void redirect(FuncExpr* call) {
  switch (call->funcid) {
    case F_PG_GET_PUBLICATION_TABLES:
      return list_tables_for_shards(call);
    case F_PG_LOGICAL_SLOT_GET_CHANGES:
    case F_PG_LOGICAL_SLOT_GET_BINARY_CHANGES:
    case F_PG_LOGICAL_SLOT_PEEK_CHANGES:
    case F_PG_LOGICAL_SLOT_PEEK_BINARY_CHANGES:
      return stop_at_holds(call);
    default:
      return;
  }
}

// A set-returning function can only be in FROM or in a select list. This spares ordinary
// statements, which read and write tables and nothing else, the walk over their expressions.
bool may_call_set_function(const Query* query) {
  if (query->hasTargetSRFs || query->hasSubLinks || query->cteList != NIL) return true;
  for (int at = 0; at < list_length(query->rtable); ++at) {
    const RTEKind kind = list_nth_node(RangeTblEntry, query->rtable, at)->rtekind;
    if (kind == RTE_FUNCTION || kind == RTE_SUBQUERY) return true;
  }
  return false;
}

// Server code in all but language: it holds nothing that an error would have to release.
bool redirect_calls(Node* node, void* context) {
  const auto walker = as_callback<redirect_calls>();
  if (node == nullptr) return false;
  if (IsA(node, Query)) {
    Query* query = castNode(Query, node);
    return may_call_set_function(query) &&
           query_tree_walker(query, walker, context, QTW_IGNORE_JOINALIASES);
  }
  if (IsA(node, FuncExpr)) redirect(castNode(FuncExpr, node));
  return expression_tree_walker(node, walker, context);
}

}  // namespace

PlannedStmt* redirect_publication_listing(Planning planning) {
  redirect_calls(reinterpret_cast<Node*>(planning.query), nullptr);
  return planning.run();
}

}  // namespace cleave::extension
