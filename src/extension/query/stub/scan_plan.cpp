#include "extension/catalog/lookup.h"
#include "extension/catalog/stub_scopes.h"
#include "extension/cluster/sameness/shipping.h"
#include "extension/query/stub/scan.h"
#include "extension/query/stub/table_scan.h"

extern "C" {
#include "access/sysattr.h"
#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

constexpr Cost kRoundTrip = 25;
constexpr Cost kRowTransfer = 0.02;

std::vector<AttrNumber> needed_columns(Relation stub, const RelOptInfo* relation, List* filter) {
  Bitmapset* used = nullptr;
  pg_call(pull_varattnos, reinterpret_cast<Node*>(relation->reltarget->exprs), relation->relid,
          &used);
  pg_call(pull_varattnos, reinterpret_cast<Node*>(filter), relation->relid, &used);
  const auto is_used = [&](int number) {
    return bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used);
  };
  std::vector<AttrNumber> columns = all_columns(stub);
  std::erase_if(columns,
                [&](AttrNumber number) { return number > 0 && !is_used(0) && !is_used(number); });
  if (is_used(MinTransactionIdAttributeNumber)) columns.push_back(MinTransactionIdAttributeNumber);
  return columns;
}

Sql where_clause(Relation stub, RelOptInfo* relation, List* clauses, Shipping& shipping,
                 bool& can_fail) {
  const PortableFormats formats(PortableFormats::Forms::text_too);
  List* names = pg_call(deparse_context_for, RelationGetRelationName(stub), stub->rd_id);
  std::vector<Sql> conditions;
  for (RestrictInfo* clause : nodes_of<RestrictInfo>(clauses)) {
    // What row security must filter first could leak through an error.
    if (clause->pseudoconstant || !restriction_is_securely_promotable(clause, relation)) continue;
    Node* shipped = shipping.ship(reinterpret_cast<Node*>(clause->clause), relation->relids);
    if (shipped == nullptr) continue;
    can_fail |= pg_call(contain_leaked_vars, shipped);
    conditions.push_back(Sql::verbatim(pg_call([&] {
      ChangeVarNodes(shipped, static_cast<int>(relation->relid), 1, 0);
      return deparse_expression(shipped, names, false, false);
    })));
  }
  return conditions.empty() ? Sql{} : sql(" WHERE {}", Sql::join(conditions, " AND "));
}

Sql sample_clause(const TableSampleClause* sample, const RelOptInfo* relation, Shipping& shipping) {
  if (sample == nullptr) return {};
  const auto argument = [&](void* expression) {
    Node* shipped = shipping.ship(static_cast<Node*>(expression), relation->relids);
    if (shipped == nullptr || sample->tsmhandler >= FirstGenbkiObjectId) {
      throw Error(sqlstate::kNotSupported, "this TABLESAMPLE cannot read shards on other nodes")
          .with_hint("Use SYSTEM or BERNOULLI, with arguments that are not volatile.");
    }
    return Sql::verbatim(pg_call(deparse_expression, shipped, NIL, false, false));
  };
  return sql(" TABLESAMPLE {} ({}){}", Identifier{pg_call(get_func_name, sample->tsmhandler)},
             argument(linitial(sample->args)),
             sample->repeatable != nullptr ? sql(" REPEATABLE ({})", argument(sample->repeatable))
                                           : Sql{});
}

CustomScan* make_scan(PlannerInfo* root, RelOptInfo* relation, const CustomPath* path,
                      List* clauses) {
  const OpenRelation stub(planner_rt_fetch(relation->relid, root)->relid, NoLock);
  List* filter = pg_call(extract_actual_clauses, clauses, false);
  const std::vector<AttrNumber> columns = needed_columns(stub.get(), relation, filter);
  Shipping shipping;
  shipping.allow_types_of(stub.get());
  bool can_fail = false;
  const Sql query =
      sql("{}{}{}{}", select_from(stub.get(), columns).text,
          sample_clause(planner_rt_fetch(relation->relid, root)->tablesample, relation, shipping),
          where_clause(stub.get(), relation, clauses, shipping, can_fail),
          Sql::verbatim(strVal(linitial(path->custom_private))));
  return pg_call([&] {
    List* numbers = NIL;
    for (const AttrNumber number : columns) numbers = lappend_int(numbers, number);
    CustomScan* scan = makeNode(CustomScan);
    scan->methods = remote_scan_methods();
    scan->scan.scanrelid = relation->relid;
    scan->scan.plan.qual = filter;
    scan->custom_exprs = static_cast<List*>(copyObjectImpl(shipping.parameters()));
    scan->custom_private =
        lappend(lappend(NIL, makeString(pstrdup(query.text().c_str()))), numbers);
    scan->custom_private = lappend(scan->custom_private, makeBoolean(can_fail));
    return scan;
  });
}

Plan* plan_path(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* targets,
                List* clauses, List* /*children*/) {
  CustomScan* scan = pg_entry([&] { return make_scan(root, relation, path, clauses); });
  scan->scan.plan.targetlist = targets;
  return &scan->scan.plan;
}

constexpr CustomPathMethods kPathMethods{"Remote Scan", plan_path, nullptr};

// The order of an index, if plain ORDER BY can say it.
std::optional<Sql> order_of(const Path* path, Relation stub) {
  if (!IsA(path, IndexPath) || path->pathkeys == NIL) return std::nullopt;
  const IndexOptInfo* index = castNode(IndexPath, path)->indexinfo;
  if (index->sortopfamily == nullptr || castNode(IndexPath, path)->indexorderbys != NIL)
    return std::nullopt;
  const bool backward = ScanDirectionIsBackward(castNode(IndexPath, path)->indexscandir);
  std::vector<Sql> keys;
  for (int at = 0; at < index->nkeycolumns; ++at) {
    if (index->indexkeys[at] <= 0) return std::nullopt;
    const FormData_pg_attribute* column = TupleDescAttr(stub->rd_att, index->indexkeys[at] - 1);
    if (index->indexcollations[at] != column->attcollation ||
        index->sortopfamily[at] !=
            pg_call(lookup_type_cache, column->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf) {
      return std::nullopt;
    }
    keys.push_back(sql("{} {} NULLS {}", Identifier{NameStr(column->attname)},
                       index->reverse_sort[at] != backward ? sql("DESC") : sql("ASC"),
                       index->nulls_first[at] != backward ? sql("FIRST") : sql("LAST")));
  }
  return sql(" ORDER BY {}", keys);
}

// The worker has the same indexes, so each way to scan a local table stands for one there.
Path* remote_version_of(const Path* local, Relation stub) {
  const std::optional<Sql> order = order_of(local, stub);
  const Sql clause = order.value_or(Sql{});
  return pg_call([&] {
    CustomPath* path = makeNode(CustomPath);
    path->path = *local;
    path->path.type = T_CustomPath;
    path->path.pathtype = T_CustomScan;
    path->path.parallel_safe = path->path.parallel_aware = false;
    path->path.startup_cost += kRoundTrip;
    path->path.total_cost += kRoundTrip + kRowTransfer * local->rows;
    if (!order) path->path.pathkeys = NIL;
    path->custom_private = lappend(NIL, makeString(pstrdup(clause.text().c_str())));
    path->methods = &kPathMethods;
    return &path->path;
  });
}

bool is_at_cursor(const Path* path) {
  return IsA(path, TidPath) &&
         IsA(linitial_node(RestrictInfo, castNode(TidPath, path)->tidquals)->clause, CurrentOfExpr);
}

void replace_paths(RelOptInfo* relation, const RangeTblEntry* entry) {
  const OpenRelation stub(entry->relid, NoLock);
  const std::vector<Path*> local = nodes_of<Path>(relation->pathlist);
  relation->pathlist = relation->partial_pathlist = NIL;
  relation->consider_parallel = false;
  for (Path* path : local) {
    path->parallel_safe = false;
    pg_call(add_path, relation, is_at_cursor(path) ? path : remote_version_of(path, stub.get()));
  }
}

}  // namespace

void register_remote_scan() { pg_call(RegisterCustomScanMethods, remote_scan_methods()); }

void make_paths_remote(const Paths& paths) {
  RelOptInfo* relation = paths.relation;
  const RangeTblEntry* entry = paths.entry;
  if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_RELATION || entry->inh ||
      IS_DUMMY_REL(relation))
    return;
  pg_entry([&] {
    if (!node_of_stub(entry->relid)) return;
    if (StubsAreLeftOut::now()) return pg_call(mark_dummy_rel, relation);
    replace_paths(relation, entry);
  });
}

}  // namespace cleave::extension
