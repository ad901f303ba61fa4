#include "extension/catalog/lookup.h"
#include "extension/pg/version.h"
#include "extension/query/stub/scan.h"
#include "extension/query/stub/slot.h"
#include "extension/query/stub/table_scan.h"
#include "extension/query/stub/tracking.h"

extern "C" {
#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
}

namespace cleave::extension {
namespace {

std::vector<AttrNumber> columns_of(const CustomScan* plan) {
  const auto* numbers = static_cast<const List*>(lsecond(plan->custom_private));
  std::vector<AttrNumber> columns(list_length(numbers));
  for (int at = 0; at < list_length(numbers); ++at)
    columns[at] = static_cast<AttrNumber>(list_nth_int(numbers, at));
  return columns;
}

// Whether an expression needs a value from another part of the plan.
bool waits_for_value(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, Param)) return castNode(Param, node)->paramkind != PARAM_EXTERN;
  return expression_tree_walker(node, as_callback<waits_for_value>(), context);
}

class Run {
 public:
  Run(CustomScanState* state, const CustomScan* plan, Relation stub)
      : state_(state),
        node_(node_of_stub(stub->rd_id).value()),
        query_(select_from(stub, columns_of(plan))),
        parameters_(
            nodes_of<ExprState>(pg_call(ExecInitExprList, plan->custom_exprs, &state->ss.ps))),
        rows_(stub, columns_of(plan)),
        tracker_(&state->ss) {
    query_.text = Sql::verbatim(strVal(linitial(plan->custom_private)));
    query_.may_run_ahead = !boolVal(lthird(plan->custom_private));
    for (Node* parameter : nodes_of<Node>(plan->custom_exprs))
      query_.parameter_types.push_back(pg_call(exprType, parameter));
  }

  bool may_start_early() const { return query_.may_run_ahead; }

  void start() {
    ExprContext* context = state_->ss.ps.ps_ExprContext;
    const AllocateIn for_row(context->ecxt_per_tuple_memory);
    RowValues values(std::ssize(parameters_));
    for (int at = 0; at < values.size(); ++at) {
      bool is_null = false;
      const Datum value = pg_call(ExecEvalExpr, parameters_[at], context, &is_null);
      values.set(at, is_null ? std::nullopt : std::optional{value});
    }
    cursor_.emplace(node_, query_, values, View::of(state_->ss.ps.state));
  }

  void fetch(TupleTableSlot* slot) {
    if (!was_read_) tracker_.track();
    if (!cursor_) start();
    was_read_ = true;
    rows_.next(*cursor_, slot);
  }

  void restart() {
    if (std::exchange(was_read_, false)) cursor_.reset();
  }

  void explain(ExplainState* output) const {
    const std::string node = find_node(node_).title();
    pg_call(ExplainPropertyText, "Runs On", node.c_str(), output);
    pg_call(ExplainPropertyText, "Remote Query", query_.text.text().c_str(), output);
  }

 private:
  CustomScanState* state_;
  NodeId node_;
  RemoteQuery query_;
  std::vector<ExprState*> parameters_;
  StubRows rows_;
  ScanTracker tracker_;
  std::optional<RemoteCursor> cursor_;
  bool was_read_ = false;
};

struct State {
  CustomScanState base;
  Run* run;
};

Run& run_of(void* state) { return *static_cast<State*>(state)->run; }

void begin(CustomScanState* state, EState* query, int flags) {
  const auto* plan = castNode(CustomScan, state->ss.ps.plan);
  Relation stub = state->ss.ss_currentRelation;
  // Expressions were compiled for a virtual slot, which this is too.
  state->ss.ss_ScanTupleSlot = ExecInitExtraTupleSlot(query, stub->rd_att, stub_slot_operations());
  pg_entry([&] {
    Run* run = make_owned_by<Run>(query->es_query_cxt, state, plan, stub);
    reinterpret_cast<State*>(state)->run = run;
    // Scans that wait for no value start together, so that the nodes work side by side.
    if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && query->es_epq_active == nullptr &&
        run->may_start_early() &&
        !waits_for_value(reinterpret_cast<Node*>(plan->custom_exprs), nullptr)) {
      run->start();
    }
  });
}

TupleTableSlot* next_row(CustomScanState* state) {
  return ExecScan(
      &state->ss,
      [](ScanState* scan) {
        pg_entry([&] { run_of(scan).fetch(scan->ss_ScanTupleSlot); });
        return scan->ss_ScanTupleSlot;
      },
      [](ScanState*, TupleTableSlot*) { return true; });
}

const CustomExecMethods* execution() {
  static const CustomExecMethods methods = [] {
    CustomExecMethods all{};
    all.CustomName = "Remote Scan";
    all.BeginCustomScan = begin;
    all.ExecCustomScan = next_row;
    all.EndCustomScan = [](CustomScanState*) {};
    all.ReScanCustomScan = [](CustomScanState* state) {
      run_of(state).restart();
      ExecScanReScan(&state->ss);
    };
    all.ExplainCustomScan = [](CustomScanState* state, List*, ExplainState* output) {
      pg_entry([&] { run_of(state).explain(output); });
    };
    return all;
  }();
  return &methods;
}

Node* create_state(CustomScan* /*plan*/) {
  auto* state = static_cast<State*>(palloc0(sizeof(State)));
  NodeSetTag(state, T_CustomScanState);
  state->base.methods = execution();
  return reinterpret_cast<Node*>(state);
}

}  // namespace

const CustomScanMethods* remote_scan_methods() {
  static constexpr CustomScanMethods kMethods{"Remote Scan", create_state};
  return &kMethods;
}

}  // namespace cleave::extension
