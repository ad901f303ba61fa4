#include "driver/backends.h"

#include "core/job/session_marks.h"

namespace cleave::driver {
namespace {

Sql backends_of(JobId job) {
  return sql(
      "pg_stat_activity JOIN ({}) marked USING (pid) WHERE number = {} AND pid <> pg_backend_pid()",
      job::sessions_with(job::Mark::job), job);
}

// `pids` is a query; a prepared transaction has pid zero or NULL.
std::optional<std::string> describe(Session& home, const Sql& pids) {
  return home
      .row(sql("SELECT string_agg(DISTINCT CASE WHEN pid > 0"
               "  THEN 'pid ' || pid || coalesce(' (' || CASE backend_type"
               "    WHEN 'client backend' THEN state ELSE backend_type END || ')', '')"
               "  ELSE 'a prepared transaction' END, ', ')"
               " FROM ({}) AS blocker (pid) LEFT JOIN pg_stat_activity USING (pid)",
               pids))
      .maybe<std::string>(0);
}

}  // namespace

void end_backends(Session& home, JobId job, pq::Waiter& waiter) {
  while (!home.query(sql("SELECT pg_terminate_backend(pid) FROM {}", backends_of(job))).empty()) {
    waiter.sleep_until(after(Milliseconds{2}));
  }
}

std::optional<std::string> describe_lock_waits(Session& home, JobId job) {
  return describe(home, sql("SELECT unnest(pg_blocking_pids(pid)) FROM {}"
                            " AND wait_event_type = 'Lock' AND wait_event <> 'extend'",
                            backends_of(job)));
}

LockHolders::LockHolders(Session& home, RelationId relation)
    : home_(&home),
      locks_(sql("pg_locks WHERE granted AND locktype = 'relation' AND relation = {}"
                 " AND mode <> 'SIReadLock'"
                 " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
                 relation)) {
  for (auto& id : home.values<std::string>(sql("SELECT virtualtransaction FROM {}", locks_))) {
    transactions_.push_back({std::move(id)});
  }
}

std::optional<std::string> LockHolders::describe_remaining() const {
  if (transactions_.empty()) return std::nullopt;
  return describe(*home_,
                  sql("SELECT pid FROM {} AND virtualtransaction IN ({})", locks_, transactions_));
}

}  // namespace cleave::driver
