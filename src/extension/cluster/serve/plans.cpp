#include "extension/cluster/serve/plans.h"

#include <span>

#include "extension/pg/invalidation.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_authid.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "parser/analyze.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kMostPlans = 2000;

struct Key {
  std::string text;
  std::vector<Oid> parameter_types;
  // The planner inlines and folds functions under these.
  std::string role;
  std::string search_path;

  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr)
};

std::map<Key, std::shared_ptr<ServedPlan>>& plans() {
  static std::map<Key, std::shared_ptr<ServedPlan>> all;
  return all;
}

std::uint64_t invalidations = 0;

void on_relation_change(Datum /*unused*/, Oid relation) {
  ++invalidations;
  for (const auto& [key, served] : plans()) {
    if (relation == InvalidOid || list_member_oid(served->plan->relationOids, relation)) {
      served->valid = false;
    }
  }
}

void on_object_change(Datum /*unused*/, int /*cache*/, std::uint32_t /*hash*/) {
  on_relation_change(0, InvalidOid);
}

bool waive_checks(Node* node, void* context) {
  const auto walker = as_callback<waive_checks>();
  if (node == nullptr) return false;
  if (!IsA(node, Query)) return expression_tree_walker(node, walker, context);
  auto* query = castNode(Query, node);
  for (int at = 0; at < list_length(query->rtable); ++at) {
    if (Rights* rights = rights_on(query, list_nth_node(RangeTblEntry, query->rtable, at))) {
      rights->checkAsUser = BOOTSTRAP_SUPERUSERID;
    }
  }
  return query_tree_walker(query, walker, context, 0);
}

bool has_expressions(Oid table) {
  const OpenRelation relation(table, NoLock);
  const TupleConstr* rules = relation->rd_att->constr;
  if (relation->trigdesc != nullptr ||
      (rules != nullptr && (rules->num_check > 0 || rules->has_generated_stored)))
    return true;
  return std::ranges::any_of(oids_of(pg_call(RelationGetIndexList, relation.get())), [](Oid id) {
    const auto index = OpenRelation::briefly(id, AccessShareLock);
    return pg_call(RelationGetIndexExpressions, index.get()) != NIL ||
           pg_call(RelationGetIndexPredicate, index.get()) != NIL;
  });
}

// The planner lists the functions of users that the plan itself calls. Their types bring more.
bool calls_users_code(const PlannedStmt* plan) {
  const auto is_users_type = [](const FormData_pg_attribute& column) {
    return column.atttypid >= FirstNormalObjectId;
  };
  return plan->invalItems != NIL ||
         std::ranges::any_of(nodes_of<RangeTblEntry>(plan->rtable), [&](const auto* entry) {
           if (entry->rtekind != RTE_RELATION) return false;
           const Oid table = entry->relid;
           const OpenRelation relation(table, NoLock);
           return std::ranges::any_of(
                      std::span(TupleDescAttr(relation->rd_att, 0), relation->rd_att->natts),
                      is_users_type) ||
                  (plan->commandType != CMD_SELECT && has_expressions(table));
         });
}

struct Underway {
  ServedPlan* plan;
  TransactionId oldest_hidden;
};

const Underway* underway = nullptr;

bool is_too_new(TransactionId index, TransactionId oldest_hidden) {
  return TransactionIdIsValid(index) && TransactionIdIsValid(oldest_hidden) &&
         TransactionIdFollowsOrEquals(index, oldest_hidden);
}

std::shared_ptr<ServedPlan> make_plan(const Key& key, const Exchange& exchange,
                                      TransactionId oldest_hidden = InvalidTransactionId) {
  const char* text = key.text.c_str();
  auto served = std::make_shared<ServedPlan>();
  const Arena scratch;
  const AllocateIn in_scratch(scratch);
  Query* query = pg_call([&] {
    Query* parsed = parse_analyze_fixedparams(linitial_node(RawStmt, pg_parse_query(text)), text,
                                              key.parameter_types.data(),
                                              std::ssize(key.parameter_types), nullptr);
    if (parsed->commandType == CMD_UTILITY) elog(ERROR, "a remote query must not be a utility");
    waive_checks(reinterpret_cast<Node*>(parsed), nullptr);
    return linitial_node(Query, pg_rewrite_query(parsed));
  });
  // The planner runs the functions of indexes and checks.
  const ActAs caller = exchange.act_as_caller();
  const Underway own{served.get(), oldest_hidden};
  const Assigned planning(underway, &own);
  PlannedStmt* plan = pg_call(pg_plan_query, query, text, 0, nullptr);
  served->calls_users_code = calls_users_code(plan);
  const AllocateIn with_plan(served->arena);
  served->plan = static_cast<PlannedStmt*>(pg_call(copyObjectImpl, plan));
  return served;
}

void lock_relations(const PlannedStmt* plan) {
  pg_call([&] {
    for (int at = 0; at < list_length(plan->rtable); ++at) {
      const auto* entry = list_nth_node(RangeTblEntry, plan->rtable, at);
      if (entry->rtekind == RTE_RELATION) LockRelationOid(entry->relid, entry->rellockmode);
    }
  });
}

std::shared_ptr<const ServedPlan> cached_plan(const Key& key, const Exchange& exchange) {
  static bool listening = false;
  if (!std::exchange(listening, true)) {
    listen_to_relation_changes(on_relation_change);
    for (const int cache : {PROCOID, NAMESPACEOID, OPEROID, TSCONFIGOID, AUTHOID, AUTHMEMROLEMEM}) {
      pg_call(CacheRegisterSyscacheCallback, cache, on_object_change, Datum{0});
    }
  }
  if (const auto found = plans().find(key); found != plans().end()) {
    const std::shared_ptr<ServedPlan> served = found->second;
    if (served->valid) lock_relations(served->plan);
    if (served->valid) return served;
  }
  if (plans().size() >= kMostPlans) plans().clear();
  const std::uint64_t seen = invalidations;
  std::shared_ptr<ServedPlan> served = make_plan(key, exchange);
  // It is right for now, because its relations are locked.
  served->valid = seen == invalidations && !served->plan->transientPlan;
  return plans()[key] = served;
}

}  // namespace

std::shared_ptr<const ServedPlan> served_plan(std::string_view text,
                                              std::vector<Oid> parameter_types,
                                              const Exchange& exchange) {
  const Key key{std::string{text}, std::move(parameter_types), exchange.header.role,
                exchange.header.search_path};
  const std::shared_ptr<const ServedPlan> usual = cached_plan(key, exchange);
  // After the locks, as for any statement.
  const TransactionId oldest_hidden = exchange.sight().oldest_hidden;
  return is_too_new(usual->newest_index, oldest_hidden) ? make_plan(key, exchange, oldest_hidden)
                                                        : usual;
}

void leave_out_new_indexes(RelOptInfo* relation) {
  if (underway == nullptr) return;
  for (int at = list_length(relation->indexlist) - 1; at >= 0; --at) {
    const Oid index = list_nth_node(IndexOptInfo, relation->indexlist, at)->indexoid;
    HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
    const TransactionId made = HeapTupleHeaderGetXmin(row->t_data);
    // The cache does not hear of it when a row is frozen.
    if (!TransactionIdIsNormal(made) || TransactionIdFollowsOrEquals(made, ReadNextTransactionId()))
      continue;
    TransactionId& newest = underway->plan->newest_index;
    if (!TransactionIdIsValid(newest) || TransactionIdFollows(made, newest)) newest = made;
    if (is_too_new(made, underway->oldest_hidden))
      relation->indexlist = list_delete_nth_cell(relation->indexlist, at);
  }
}

}  // namespace cleave::extension
