#include "extension/query/identity/callbacks.h"

#include "extension/pg/scope.h"

extern "C" {
#include "executor/executor.h"
}

namespace cleave::extension {
namespace {

Datum evaluate(ExprState* state, ExprContext* context, bool* is_null) {
  *is_null = false;
  return BoolGetDatum(
      pg_entry([&] { return (*static_cast<Condition*>(state->evalfunc_private))(context); }));
}

class RowWatch {
 public:
  RowWatch(PlanState* node, std::function<void()> before, RowAction after)
      : node_(node),
        next_row_(node->ExecProcNodeReal),
        before_(std::move(before)),
        after_(std::move(after)) {
    all()[node] = this;
    ExecSetExecProcNode(node, run);
  }
  RowWatch(const RowWatch&) = delete;
  RowWatch& operator=(const RowWatch&) = delete;
  ~RowWatch() { all().erase(node_); }

 private:
  static std::unordered_map<const PlanState*, RowWatch*>& all() {
    static std::unordered_map<const PlanState*, RowWatch*> known;
    return known;
  }

  static TupleTableSlot* run(PlanState* node) {
    const RowWatch& self = *all().find(node)->second;
    pg_entry(self.before_);
    TupleTableSlot* row = self.next_row_(node);
    if (self.after_ && !TupIsNull(row)) pg_entry([&] { self.after_(row); });
    return row;
  }

  PlanState* node_;
  ExecProcNodeMtd next_row_;
  std::function<void()> before_;
  RowAction after_;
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

void around_each_row(PlanState* node, std::function<void()> before, RowAction after) {
  make_owned_by<RowWatch>(node->state->es_query_cxt, node, std::move(before), std::move(after));
}

}  // namespace cleave::extension
