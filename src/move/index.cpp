#include "move/crew.h"
#include "move/snapshots.h"
#include "move/steps.h"

namespace cleave::move {

void build_indexes(Run& run) {
  run.rely_on_slots();
  release_kept_snapshots(run);
  Crew crew(run);
  for (const RelationId target : run.home().values<RelationId>(
           sql("SELECT relation::oid FROM cleave_internal.job_target"
               " WHERE job_id = {} AND relation IS NOT NULL ORDER BY shard_id",
               run.job()))) {
    crew.start(sql("SELECT cleave_internal.build_indexes({})", target), [&](const Rows& /*rows*/) {
      run.note_routine();
      run.reach(job::FaultPoint::index_built);
    });
  }
  crew.finish();
  run.reach(job::FaultPoint::indexes_built);
}

}  // namespace cleave::move
