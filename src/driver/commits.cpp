#include <set>

#include "core/base/prepared_name.h"
#include "driver/steps.h"

namespace cleave::driver {
namespace {

constexpr Milliseconds kPollForCommit{10};

// A transaction that still runs on the coordinator is the application's, and sees to its own parts.
std::vector<PreparedName> left_prepared_on(Run& run, NodeId node) {
  std::vector<PreparedName> names;
  for (const PreparedName& name : PreparedName::all_in(run.session_on(node))) {
    const bool is_running = run.home().value<bool>(
        sql("SELECT EXISTS (SELECT FROM pg_locks WHERE mode = 'ExclusiveLock'"
            " AND transactionid = {}::text::xid8::xid)",
            name.transaction()));
    if (!is_running) names.push_back(name);
  }
  return names;
}

}  // namespace

void await_commits(Run& run, pq::Waiter& waiter) {
  std::set<NodeId> nodes;
  for (const auto& some :
       {run.nodes(), run.record().followed_nodes(), run.record().nodes_with_unconfirmed_swap()}) {
    nodes.insert(some.begin(), some.end());
  }
  // One that was down may have been removed meanwhile.
  for (const NodeId node :
       run.home().values<NodeId>(sql("SELECT node_id FROM cleave_internal.node ORDER BY 1"))) {
    if (!nodes.contains(node)) continue;
    const std::vector<PreparedName> names = left_prepared_on(run, node);
    if (names.empty()) continue;
    run.progress().blocked_by = fmt::format("a prepared transaction on node {}", node.value());
    run.record().report(run.progress());
    const Sql left = sql("SELECT FROM pg_prepared_xacts WHERE gid IN ({})", names);
    while (!run.session_on(node).query(left).empty()) waiter.sleep_until(after(kPollForCommit));
  }
}

}  // namespace cleave::driver
