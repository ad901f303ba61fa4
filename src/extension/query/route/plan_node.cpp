// What the executor calls for a "Remote Query".

#include "extension/query/route/run.h"

extern "C" {
#include "executor/executor.h"
}

namespace cleave::extension {
namespace {

struct RouteState {
  CustomScanState base;
  RouteRun* run;
};

RouteRun*& route_run(CustomScanState* state) { return reinterpret_cast<RouteState*>(state)->run; }

// Not ExecScan(), which within the recheck of a changed row would take this for a pushed-down join.
TupleTableSlot* next_routed_row(CustomScanState* state) {
  PlanState& node = state->ss.ps;
  TupleTableSlot* row = node.ps_ExprContext->ecxt_scantuple = state->ss.ss_ScanTupleSlot;
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    ResetExprContext(node.ps_ExprContext);
    const bool found = pg_entry([&] {
      const AllocateIn for_row(node.ps_ExprContext->ecxt_per_tuple_memory);
      return route_run(state)->next(row);
    });
    if (!found) return nullptr;
    if (ExecQual(node.qual, node.ps_ExprContext)) break;
    InstrCountFiltered1(&node, 1);
  }
  return node.ps_ProjInfo != nullptr ? ExecProject(node.ps_ProjInfo) : row;
}

Node* create_route_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods all{};
    all.CustomName = "Remote Query";
    all.BeginCustomScan = [](CustomScanState* state, EState* query, int) {
      route_run(state) =
          pg_entry([&] { return make_owned_by<RouteRun>(query->es_query_cxt, state); });
    };
    all.ExecCustomScan = next_routed_row;
    all.EndCustomScan = [](CustomScanState*) {};
    all.ReScanCustomScan = [](CustomScanState* state) {
      pg_entry([&] { route_run(state)->restart(); });
    };
    all.ExplainCustomScan = [](CustomScanState* state, List*, ExplainState* output) {
      pg_entry([&] { route_run(state)->explain(output); });
    };
    return all;
  }();
  auto* state = static_cast<RouteState*>(palloc0(sizeof(RouteState)));
  NodeSetTag(state, T_CustomScanState);
  state->base.methods = &methods;
  return reinterpret_cast<Node*>(state);
}

}  // namespace

const CustomScanMethods* remote_query_methods() {
  static constexpr CustomScanMethods kMethods{"Remote Query", create_route_state};
  return &kMethods;
}

}  // namespace cleave::extension
