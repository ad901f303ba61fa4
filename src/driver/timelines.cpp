#include "driver/timelines.h"

namespace cleave::driver {
namespace {

Sql timelines_of(Run& run) {
  std::vector<Text> timelines;
  for (const NodeId node : run.nodes()) {
    timelines.push_back({run.session_on(node).value<std::string>(
        sql("SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8)"
            " FROM pg_control_system()"))});
  }
  return sql("ARRAY[{}]", timelines);
}

}  // namespace

void record_timelines(Run& run) {
  run.home().execute(sql("UPDATE cleave_internal.job SET timelines = {} WHERE job_id = {}",
                         timelines_of(run), run.job()));
}

void require_same_timelines(Run& run) {
  if (run.home()
          .query(sql("SELECT FROM cleave_internal.job WHERE job_id = {} AND timelines <> {}",
                     run.job(), timelines_of(run)))
          .empty()) {
    return;
  }
  throw Error(sqlstate::kStartOver, "a node has failed over or was upgraded during the job");
}

}  // namespace cleave::driver
