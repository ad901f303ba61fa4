#include "move/crew.h"
#include "move/steps.h"

namespace cleave::move {

void build_indexes(Run& run) {
  Crew crew(run, [](const Rows&) {});
  for (const RelationId target : run.home().values<RelationId>(
           sql("SELECT relation::oid FROM cleave_internal.job_target"
               " WHERE job_id = {} AND relation IS NOT NULL ORDER BY shard_id",
               run.job()))) {
    crew.start(sql("SELECT cleave_internal.build_indexes({})", target));
  }
  crew.finish();
}

}  // namespace cleave::move
