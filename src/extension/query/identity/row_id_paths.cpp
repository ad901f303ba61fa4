// From a condition on a row's id follows one on its place, which a scan can use. The first stays
// as the scan's filter. Everything here calls the server directly.

#include "extension/pg/scope.h"
#include "extension/query/identity/row_id_planning.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// The stored place, if the expression is the id of the relation's rows.
Var* place_under(const void* expression, const RelOptInfo* relation) {
  if (!IsA(expression, FuncExpr)) return nullptr;
  const auto* call = static_cast<const FuncExpr*>(expression);
  if (call->funcid != row_id_function() || !IsA(lsecond(call->args), Var)) return nullptr;
  Var* place = lsecond_node(Var, call->args);
  return std::cmp_equal(place->varno, relation->relid) && place->varlevelsup == 0 ? place : nullptr;
}

// id OPERATOR value, or id OPERATOR ANY (value).
struct Comparison {
  Var* place = nullptr;
  Oid operation = InvalidOid;
  Expr* value = nullptr;
  bool any = false;
};

class PathsById {
 public:
  PathsById(PlannerInfo* root, RelOptInfo* shard, Oid id) : root_(root), shard_(shard), id_(id) {}

  void add_for_filters() const {
    List* lookups = NIL;
    List* bounds = NIL;
    for (int at = 0; at < list_length(shard_->baserestrictinfo); ++at) {
      const Comparison found = parse(list_nth_node(RestrictInfo, shard_->baserestrictinfo, at));
      if (found.operation == TIDEqualOperator) {
        lookups = lappend(lookups, add_lookup(found, shard_->lateral_relids));
      } else if (RestrictInfo* bound = bound_for(found)) {
        bounds = lappend(bounds, bound);
      }
    }
    if (bounds != NIL && enable_tidscan && (shard_->amflags & AMFLAG_HAS_TID_RANGE) != 0) {
      add_path(shard_,
               &create_tidrangescan_path(root_, shard_, bounds, shard_->lateral_relids)->path);
    }
    if (lookups == NIL && bounds == NIL) return;
    // So that a worker can use them, and a value that is no id is refused under any plan.
    shard_->baserestrictinfo =
        list_concat(list_concat_copy(lookups, bounds), shard_->baserestrictinfo);
  }

  void add_for_joins() const {
    List* conditions = list_copy(shard_->joininfo);
    if (shard_->has_eclass_joins) {
      const auto is_id = [](PlannerInfo*, RelOptInfo* shard, EquivalenceClass*,
                            EquivalenceMember* member,
                            void*) { return place_under(member->em_expr, shard) != nullptr; };
      conditions =
          list_concat(conditions, generate_implied_equalities_for_column(
                                      root_, shard_, is_id, nullptr, shard_->lateral_referencers));
    }
    for (int at = 0; at < list_length(conditions); ++at) {
      auto* condition = list_nth_node(RestrictInfo, conditions, at);
      const Comparison found = parse(condition);
      if (found.operation != TIDEqualOperator || !join_clause_is_movable_to(condition, shard_)) {
        continue;
      }
      add_lookup(found,
                 bms_del_member(bms_union(condition->required_relids, shard_->lateral_relids),
                                static_cast<int>(shard_->relid)));
    }
  }

 private:
  Comparison parse(const RestrictInfo* condition) const {
    Comparison found;
    const Expr* clause = condition->clause;
    if (IsA(clause, ScalarArrayOpExpr) && castNode(ScalarArrayOpExpr, clause)->useOr) {
      const auto* any = castNode(ScalarArrayOpExpr, clause);
      found = {place_under(linitial(any->args), shard_), any->opno,
               static_cast<Expr*>(lsecond(any->args)), true};
    } else if (IsA(clause, OpExpr) && list_length(castNode(OpExpr, clause)->args) == 2) {
      const Oid operation = castNode(OpExpr, clause)->opno;
      auto* left = reinterpret_cast<Expr*>(get_leftop(clause));
      auto* right = reinterpret_cast<Expr*>(get_rightop(clause));
      found = place_under(right, shard_) != nullptr
                  ? Comparison{place_under(right, shard_), get_commutator(operation), left}
                  : Comparison{place_under(left, shard_), operation, right};
    }
    // The value is evaluated twice, and must be the same both times.
    auto* value = reinterpret_cast<Node*>(found.value);
    const bool is_usable =
        found.place != nullptr && !contain_volatile_functions(value) && !contain_subplans(value) &&
        !bms_is_member(static_cast<int>(shard_->relid), pull_varnos(root_, value));
    return is_usable ? found : Comparison{};
  }

  Expr* translated(const char* function, const Comparison& found) const {
    Const* shard =
        makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(id_), false, true);
    return row_id_call(function, &shard->xpr, static_cast<Expr*>(copyObjectImpl(found.value)));
  }

  RestrictInfo* on_place(Oid operation, const char* function, const Comparison& found) const {
    Expr* clause = make_opclause(operation, BOOLOID, false, &found.place->xpr,
                                 translated(function, found), InvalidOid, InvalidOid);
    set_opfuncid(castNode(OpExpr, clause));
    return make_simple_restrictinfo(root_, clause);
  }

  RestrictInfo* on_any_place(const Comparison& found) const {
    ScalarArrayOpExpr* any = makeNode(ScalarArrayOpExpr);
    any->opno = TIDEqualOperator;
    any->useOr = true;
    any->args = lappend(lappend(NIL, found.place), translated("places_in", found));
    set_sa_opfuncid(any);
    return make_simple_restrictinfo(root_, &any->xpr);
  }

  RestrictInfo* bound_for(const Comparison& found) const {
    if (found.any) return nullptr;
    if (found.operation == TIDGreaterOperator || found.operation == TIDGreaterEqOperator) {
      return on_place(TIDGreaterEqOperator, "first_place", found);
    }
    if (found.operation == TIDLessOperator || found.operation == TIDLessEqOperator) {
      return on_place(TIDLessEqOperator, "last_place", found);
    }
    return nullptr;
  }

  RestrictInfo* add_lookup(const Comparison& found, Relids outer) const {
    RestrictInfo* lookup =
        found.any ? on_any_place(found) : on_place(TIDEqualOperator, "place_in", found);
    if (!enable_tidscan) return lookup;
    Path& path = create_tidscan_path(root_, shard_, lappend(NIL, lookup), outer)->path;
    // Of all the shards that are asked for an id, only one reads a page.
    const int shards = std::max(list_length(root_->append_rel_list), 1);
    path.total_cost = path.startup_cost + (path.total_cost - path.startup_cost) / shards;
    if (!found.any) path.rows = 1.0 / shards;
    add_path(shard_, &path);
    return lookup;
  }

  PlannerInfo* root_;
  RelOptInfo* shard_;
  Oid id_;
};

}  // namespace

void add_row_id_paths(PlannerInfo* root, RelOptInfo* shard, const RangeTblEntry* entry) {
  if (row_id_function() == InvalidOid || entry->rtekind != RTE_RELATION ||
      entry->relkind != RELKIND_RELATION || entry->tablesample != nullptr || IS_DUMMY_REL(shard)) {
    return;
  }
  const PathsById paths(root, shard, entry->relid);
  paths.add_for_filters();
  paths.add_for_joins();
}

}  // namespace cleave::extension
