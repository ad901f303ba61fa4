#include "move/steps.h"

namespace cleave::move {

void discard_scratch(Run& run) {
  // First, because it is the slot that makes the server keep WAL.
  run.home().execute(
      sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
          " WHERE slot_name = {}",
          Text{run.slot()}));
  while (run.home().value<bool>(sql("SELECT cleave_internal.discard_scratch({})", run.job()))) {
  }
}

}  // namespace cleave::move
