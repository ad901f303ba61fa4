#include "move/steps.h"

namespace cleave::move {

void discard_scratch(Run& run) {
  // A node that is down must not keep the others from being cleaned up.
  std::exception_ptr first_fault;
  const auto on_each_node = [&](const std::function<void(NodeId)>& clean) {
    for (const NodeId node : run.record().followed_nodes()) {
      try {
        clean(node);
      } catch (const Error&) {
        if (!first_fault) first_fault = std::current_exception();
      }
    }
  };
  // First, because it is a slot that makes a server keep WAL.
  on_each_node([&](NodeId node) {
    run.session_on(node).execute(sql(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
        Text{run.slot_on(node)}));
  });
  if (run.state() == job::State::cleaning_up) run.reach(job::FaultPoint::slots_dropped);
  on_each_node([&](NodeId node) {
    if (node == kCoordinator) return;
    run.session_on(node).execute(sql("SELECT cleave_internal.drop_retired({})", run.job()));
  });
  while (run.home().value<bool>(sql("SELECT cleave_internal.discard_scratch({})", run.job()))) {
  }
  if (first_fault) std::rethrow_exception(first_fault);
}

}  // namespace cleave::move
