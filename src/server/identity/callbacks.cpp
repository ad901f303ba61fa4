#include "server/identity/callbacks.h"

#include "server/bridge/scope.h"

extern "C" {
#include "executor/executor.h"
}

namespace cleave::server {
namespace {

Datum evaluate(ExprState* state, ExprContext* context, bool* is_null) {
  *is_null = false;
  return BoolGetDatum(
      pg_entry([&] { return (*static_cast<Condition*>(state->evalfunc_private))(context); }));
}

class RowAction {
 public:
  RowAction(PlanState* node, std::function<void()> action)
      : node_(node), next_row_(node->ExecProcNodeReal), action_(std::move(action)) {
    all()[node] = this;
    ExecSetExecProcNode(node, run);
  }
  RowAction(const RowAction&) = delete;
  RowAction& operator=(const RowAction&) = delete;
  ~RowAction() { all().erase(node_); }

 private:
  static std::unordered_map<const PlanState*, RowAction*>& all() {
    static auto& known = *new std::unordered_map<const PlanState*, RowAction*>;
    return known;
  }

  static TupleTableSlot* run(PlanState* node) {
    const RowAction& self = *all().find(node)->second;
    pg_entry(self.action_);
    return self.next_row_(node);
  }

  PlanState* node_;
  ExecProcNodeMtd next_row_;
  std::function<void()> action_;
};

}  // namespace

ExprState* as_check(EState* query, Condition condition) {
  auto* state = static_cast<ExprState*>(
      pg_call(MemoryContextAllocZero, query->es_query_cxt, sizeof(ExprState)));
  NodeSetTag(state, T_ExprState);
  state->evalfunc = evaluate;
  state->evalfunc_private = make_owned_by<Condition>(query->es_query_cxt, std::move(condition));
  return state;
}

ExprState* as_qual(EState* query, Condition condition) {
  ExprState* state = as_check(query, std::move(condition));
  state->flags = EEO_FLAG_IS_QUAL;
  return state;
}

void before_each_row(PlanState* node, std::function<void()> action) {
  make_owned_by<RowAction>(node->state->es_query_cxt, node, std::move(action));
}

}  // namespace cleave::server
