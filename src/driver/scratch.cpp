#include "driver/steps.h"

namespace cleave::driver {
namespace {

// A node that is down must not keep the others from being cleaned up. Returns the first fault.
std::exception_ptr on_followed_nodes(Run& run, const std::function<void(NodeId)>& clean) {
  std::exception_ptr first_fault;
  for (const NodeId node : run.record().followed_nodes()) {
    try {
      clean(node);
    } catch (const Error&) {
      if (!first_fault) first_fault = std::current_exception();
    }
  }
  return first_fault;
}

std::exception_ptr try_to_drop_slots(Run& run) {
  return on_followed_nodes(run, [&](NodeId node) {
    run.session_on(node).execute(sql(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
        Text{run.slot_on(node)}));
  });
}

}  // namespace

void drop_slots(Run& run) {
  if (const std::exception_ptr fault = try_to_drop_slots(run)) std::rethrow_exception(fault);
}

void discard_scratch(Run& run) {
  // First, because it is a slot that makes a server keep WAL.
  const std::exception_ptr with_slots = try_to_drop_slots(run);
  if (run.state() == job::State::cleaning_up) run.reach(job::FaultPoint::slots_dropped);
  const std::exception_ptr with_shards = on_followed_nodes(run, [&](NodeId node) {
    if (node == kCoordinator) return;
    run.session_on(node).execute(sql("SELECT cleave_internal.drop_retired({})", run.job()));
  });
  while (run.home().value<bool>(sql("SELECT cleave_internal.discard_scratch({})", run.job()))) {
  }
  if (with_slots || with_shards) std::rethrow_exception(with_slots ? with_slots : with_shards);
}

}  // namespace cleave::driver
