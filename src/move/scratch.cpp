#include "move/steps.h"

namespace cleave::move {

void discard_scratch(Run& run) {
  const std::vector<NodeId> nodes = run.record().followed_nodes();
  // First, because it is a slot that makes a server keep WAL.
  for (const NodeId node : nodes) {
    run.session_on(node).execute(sql(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
        Text{run.slot_on(node)}));
  }
  for (const NodeId node : nodes) {
    if (node != kCoordinator)
      run.session_on(node).execute(sql("SELECT cleave_internal.drop_retired({})", run.job()));
  }
  while (run.home().value<bool>(sql("SELECT cleave_internal.discard_scratch({})", run.job()))) {
  }
}

}  // namespace cleave::move
