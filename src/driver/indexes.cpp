#include "driver/pool.h"
#include "driver/snapshots.h"
#include "driver/steps.h"

namespace cleave::driver {
namespace {

constexpr std::chrono::seconds kLongestRest{10};

}  // namespace

void build_indexes(Run& run) {
  run.rely_on_slots();
  release_kept_snapshots(run);
  Pool pool(run);
  for (const RelationId target : run.home().values<RelationId>(
           sql("SELECT relation::oid FROM cleave_internal.job_target"
               " WHERE job_id = {} AND relation IS NOT NULL ORDER BY shard_id",
               run.job()))) {
    const Deadline started = Clock::now();
    pool.start(sql("SELECT cleave_internal.build_indexes({})", target), [&](const Rows& /*rows*/) {
      run.note_routine();
      run.reach(job::FaultPoint::index_built);
    });
    // A build cannot be slowed down, so a throttled job runs one at a time and rests after each.
    if (!run.settings().copy_bytes_per_second) continue;
    pool.finish();
    pool.idle_until(after(std::min<Duration>(Clock::now() - started, kLongestRest)));
  }
  pool.finish();
  run.reach(job::FaultPoint::indexes_built);
}

}  // namespace cleave::driver
