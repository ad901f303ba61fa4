#include "extension/query/route/shard_plans.h"

#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/key_hash.h"
#include "extension/pg/version.h"
#include "extension/query/route/keyed_query.h"

extern "C" {
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

Node* refuse_to_run(CustomScan* /*plan*/) {
  elog(ERROR, "an extension has started a plan of cleave's without its hook");
}

constexpr CustomScanMethods kPlaceholder{"Shard By Key", refuse_to_run};

// How often each shard that has a plan was invalidated.
std::unordered_map<Oid, std::uint64_t>& versions() {
  static std::unordered_map<Oid, std::uint64_t> all;
  return all;
}

void on_relation_change(Datum /*unused*/, Oid relation) {
  if (const auto known = versions().find(relation); known != versions().end()) ++known->second;
  if (relation != InvalidOid) return;
  for (auto& [shard, version] : versions()) ++version;
}

PlannedStmt* plan_on(const KeyedQuery& keyed, Oid shard, const char* text, int options) {
  pg_call(LockRelationOid, shard, keyed.table().rellockmode);
  Query* query = keyed.on_shard(shard);
  return query != nullptr ? pg_call(planner, query, text, options, nullptr) : nullptr;
}

// Lives as long as the memory of its placeholder.
class ShardPlans {
 public:
  explicit ShardPlans(PlannedStmt* placeholder)
      : placeholder_(placeholder),
        keyed_{linitial_node(Query, packed()), number(1), static_cast<Oid>(number(2)),
               static_cast<Oid>(number(3)), static_cast<Oid>(number(4))},
        options_(number(5)),
        placement_(local_placement(keyed_.table().relid)) {
    if (!placement_) throw Error(sqlstate::kInternal, "a plan has outlived its table's layout");
    plans_.resize(placement_->shards.size());
    all()[placeholder] = this;
  }
  ShardPlans(const ShardPlans&) = delete;
  ShardPlans& operator=(const ShardPlans&) = delete;
  ~ShardPlans() { all().erase(placeholder_); }

  static ShardPlans& of(PlannedStmt* placeholder) {
    const auto known = all().find(placeholder);
    return known != all().end()
               ? *known->second
               : *make_owned_by<ShardPlans>(GetMemoryChunkContext(placeholder), placeholder);
  }

  PlannedStmt* choose(const QueryDesc& run) {
    const std::size_t position =
        placement_->index
            .find(hash_of_key(keyed_.hash_function, keyed_.collation, key_in(run.params)))
            .value();
    const Oid shard = placement_->shards[position].relation;
    pg_call(LockRelationOid, shard, keyed_.table().rellockmode);
    Entry& entry = plans_[position];
    const std::uint64_t version = versions()[shard];
    if (entry.plan != nullptr && entry.version == version) return entry.plan;
    const Arena scratch;
    PlannedStmt* plan = nullptr;
    {
      const AllocateIn in_scratch(scratch);
      plan = plan_on(keyed_, shard, run.sourceText, options_);
    }
    if (plan == nullptr) return plan_on_table(run);
    if (plan->transientPlan) return static_cast<PlannedStmt*>(pg_call(copyObjectImpl, plan));
    entry = {keep(plan, shard), version};
    return entry.plan;
  }

 private:
  struct Entry {
    PlannedStmt* plan = nullptr;
    std::uint64_t version = 0;
  };

  static std::unordered_map<const PlannedStmt*, ShardPlans*>& all() {
    static std::unordered_map<const PlannedStmt*, ShardPlans*> known;
    return known;
  }

  const List* packed() const {
    return castNode(CustomScan, placeholder_->planTree)->custom_private;
  }
  int number(int position) const { return intVal(list_nth(packed(), position)); }

  std::optional<Datum> key_in(ParamListInfo parameters) const {
    if (parameters == nullptr || keyed_.parameter > parameters->numParams) return std::nullopt;
    ParamExternData room{};
    const ParamExternData* key =
        parameters->paramFetch != nullptr
            ? pg_call(parameters->paramFetch, parameters, keyed_.parameter, false, &room)
            : &parameters->params[keyed_.parameter - 1];
    // A field of a function's record can change its type, and the executor then says so.
    return key->isnull || key->ptype != keyed_.parameter_type ? std::nullopt
                                                              : std::optional{key->value};
  }

  // For this run only. With any list of parameters, the planner makes no placeholder.
  PlannedStmt* plan_on_table(const QueryDesc& run) const {
    return pg_call([&] {
      return planner(static_cast<Query*>(copyObjectImpl(keyed_.query)), run.sourceText, options_,
                     makeParamList(0));
    });
  }

  // From here on the server drops the placeholder, and so this plan, when the plan's grounds
  // change.
  PlannedStmt* keep(const PlannedStmt* plan, Oid shard) {
    const AllocateIn with_placeholder(GetMemoryChunkContext(placeholder_));
    return pg_call([&] {
      auto* copy = static_cast<PlannedStmt*>(copyObjectImpl(plan));
      placeholder_->relationOids = lappend_oid(placeholder_->relationOids, shard);
      placeholder_->invalItems = list_concat(placeholder_->invalItems, copy->invalItems);
      return copy;
    });
  }

  PlannedStmt* placeholder_;
  KeyedQuery keyed_;
  int options_;
  std::shared_ptr<const Placement> placement_;
  std::vector<Entry> plans_;
};

}  // namespace

void register_shard_plans() {
  listen_to_relation_changes(on_relation_change);
  pg_call(RegisterCustomScanMethods, &kPlaceholder);
}

// It takes its costs and its result's columns from the plan for one shard.
PlannedStmt* plan_by_key(const Query* query, const char* text, int options) {
  // A cursor's plan is asked whether it can run backward.
  if ((options & (CURSOR_OPT_SCROLL | CURSOR_OPT_FAST_PLAN)) != 0) return nullptr;
  const std::optional<KeyedQuery> keyed = KeyedQuery::of(query);
  if (!keyed) return nullptr;
  const Oid table = keyed->table().relid;
  PlannedStmt* plan =
      plan_on(*keyed, local_placement(table)->shards.front().relation, text, options);
  if (plan == nullptr) return nullptr;
  pg_call([&] {
    CustomScan* node = makeNode(CustomScan);
    node->methods = &kPlaceholder;
    Plan& top = node->scan.plan;
    top.targetlist = plan->planTree->targetlist;
    top.startup_cost = plan->planTree->startup_cost;
    top.total_cost = plan->planTree->total_cost;
    node->custom_private = lappend(NIL, copyObjectImpl(query));
    for (const int number :
         {keyed->parameter, static_cast<int>(keyed->parameter_type),
          static_cast<int>(keyed->hash_function), static_cast<int>(keyed->collation), options}) {
      node->custom_private = lappend(node->custom_private, makeInteger(number));
    }
    plan->planTree = &top;
    take_tables_of(query, plan);
    plan->subplans = plan->resultRelations = NIL;
  });
  return plan;
}

void choose_shard_plan(QueryDesc* run, int /*flags*/) {
  const Plan* top = run->plannedstmt->planTree;
  if (IsA(top, CustomScan) && reinterpret_cast<const CustomScan*>(top)->methods == &kPlaceholder) {
    run->plannedstmt = pg_entry([&] { return ShardPlans::of(run->plannedstmt).choose(*run); });
  }
}

}  // namespace cleave::extension
