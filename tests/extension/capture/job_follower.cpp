#include "extension/capture/job_follower.h"

namespace cleave::test::cdc {

JobId start_and_hold(Session& db, const Sql& function, const Sql& arguments) {
  const auto job = db.value<JobId>(
      sql("SELECT {}({}, wait => false, cutover => 'manual')", function, arguments));
  wait_until(db, sql("SELECT state = 'ready' FROM cleave.jobs WHERE job_id = {}", job));
  return job;
}

std::vector<std::string> follow_job(Subscriber& subscriber, Session& db, JobId job,
                                    const Sql& columns) {
  std::vector<std::string> shards = db.values<std::string>(
      sql("SELECT relation FROM cleave_internal.job_target WHERE job_id = {}", job));
  for (const std::string& shard : shards) {
    subscriber.db().execute(sql("CREATE TABLE {} ({})", Identifier{shard}, columns));
  }
  db.execute(
      sql("SELECT pg_create_logical_replication_slot({}, 'cleave')", Text{subscriber.name()}));
  subscriber.subscribe(fmt::format("cleave_job_{}", job.value()),
                       sql("create_slot = false, copy_data = false"));
  return shards;
}

}  // namespace cleave::test::cdc
