// Stops a job at each boundary between its steps, and does one thing to it there. The rounds
// together do everything at every point, and CLEAVE_EVERY_FAULT=1 runs them all.

#include <gmock/gmock.h>

#include "core/job/fault_point.h"
#include "driver/ordeal.h"
#include "extension/reshard/job_control.h"

namespace cleave::test {
namespace {

using job::FaultPoint;

constexpr std::array<std::string_view, 5> kFaults{"terminate", "crash the coordinator", "cancel",
                                                  "crash a worker", "pause"};

// The parameters are the number of workers and the round.
class FaultPoints : public Ordeal, public testing::WithParamInterface<std::tuple<int, int>> {
 protected:
  FaultPoints() : Ordeal(std::get<0>(GetParam())) { fill_tables(); }

  void release() { ask(sql("SELECT cleave_internal.stop_at(NULL)")); }

  void request_and_release(const Sql& request) {
    pq::Connection asker = cluster.connect();
    asker.send(request);
    wait_until("the request is made", [&] {
      return asker.answered() ||
             db.value<bool>(sql("SELECT count(*) > 0 FROM pg_stat_activity WHERE pid = {}"
                                " AND wait_event_type = 'Extension'",
                                asker.backend()));
    });
    release();
    asker.finish();
  }

  void strike(std::string_view fault, JobId job, int some_worker) {
    if (fault == "terminate") {
      db.execute(sql("SELECT pg_terminate_backend(cleave_internal.stopped_process())"));
    } else if (fault == "cancel") {
      request_and_release(sql("SELECT cleave.cancel({})", job));
    } else if (fault == "pause") {
      request_and_release(sql("SELECT cleave.pause({})", job));
      db.execute(sql("SELECT cleave.resume({})", job));
    } else {
      crash(fault == "crash a worker" ? some_worker : 0);
      release();
      db = cluster.connect();
    }
  }

  void survive(FaultPoint point, const Text& name, std::string_view fault) {
    const std::string before = layout_of(db, "counters");
    const bool grows = before == "2/0 2/1";
    const Reshape reshape = change_shard_count("counters", grows ? 3 : 2);
    // A job that is free to cut over may do so before there is any change to apply.
    const bool manual = name.value.starts_with("batch");
    start_writers(static_cast<unsigned>(point));
    db.execute(sql("SET cleave.verify_before_cutover = {}; SELECT cleave_internal.stop_at({})",
                   point == FaultPoint::verifying, name));
    const auto job =
        db.value<JobId>(manual ? reshape.call_with_manual_cutover() : reshape.call_in_background());
    wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
    strike(fault, job, 1 + static_cast<int>(point) % 2);
    if (wait_for(db, job) == "ready") cut_over(db, job);
    wait_for_writes(2);
    stop_writers();

    const std::string state = state_of_job(job);
    if (fault != "cancel" || point >= FaultPoint::swap_decided) {
      EXPECT_EQ(state, "done");
    } else if (point < FaultPoint::locked) {
      EXPECT_EQ(state, "cancelled");
    }
    const std::string after = grows ? "3/0 3/1 3/2" : "2/0 2/1";
    for (const char* table : {"counters", "events"}) {
      EXPECT_EQ(layout_of(db, table), state == "done" ? after : before);
    }
    expect_every_row();
    expect_nothing_left();
  }
};

TEST_P(FaultPoints, AJobEndsByItselfWithEveryRowAndLeavesNothing) {
  for (std::size_t at = 0; at < job::kFaultPointNames.size() && !HasFailure(); ++at) {
    const std::string name{job::kFaultPointNames.at(at)};
    const std::string_view fault = kFaults.at((at + std::get<1>(GetParam())) % kFaults.size());
    const auto point = static_cast<FaultPoint>(at);
    const bool in_two_phases = point != FaultPoint::sources_prepared &&
                               (name.ends_with("_prepared") || name.ends_with("_decided"));
    if (workers == 0 && (in_two_phases || fault == "crash a worker")) continue;
    SCOPED_TRACE(fmt::format("{} at {}", fault, name));
    ASSERT_NO_THROW(survive(point, Text{name}, fault));
  }
}

class Cancels : public Ordeal {
 protected:
  Cancels() : Ordeal(2) { fill_tables(); }
};

TEST_F(Cancels, EndAWaitWithAHintAndOnlySetTheJobsProcessBack) {
  db.execute(sql("SELECT cleave_internal.stop_at('started')"));
  const auto job = db.value<JobId>(move_first_shard("counters", 2).call_with_manual_cutover());
  wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
  const auto process = db.value<int>(sql("SELECT cleave_internal.stopped_process()"));
  pq::Connection asker = cluster.connect();
  asker.send(sql("SELECT cleave.wait({})", job));
  wait_until(db, sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity"
                     " WHERE pid = {} AND wait_event_type = 'Extension'",
                     asker.backend()));
  const Error cancel = error_of([&] { asker.finish(); });
  EXPECT_EQ(cancel.state(), sqlstate::kCancelled);
  EXPECT_THAT(cancel.hint(), testing::HasSubstr("goes on"));

  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  ASSERT_EQ(wait_for(db, job), "ready");
  db.execute(sql("SELECT pg_cancel_backend({})", process));
  wait_until("the job has taken the cancel", [&] {
    return database.log().find("will try again after: canceling") != std::string::npos;
  });
  ASSERT_EQ(wait_for(db, job), "ready");
  EXPECT_FALSE(db.query(sql("SELECT FROM pg_stat_activity WHERE pid = {}", process)).empty());
  cut_over(db, job);
}

// The coordinator has committed a batch, and the job goes on while worker 2 has only prepared it.
class InDoubt : public Ordeal {
 protected:
  InDoubt() : Ordeal(2) { fill_tables(); }
};

TEST_F(InDoubt, VerificationWaitsForTheWorker) {
  db.execute(sql("SET cleave.verify_before_cutover = on"));
  const JobId job = run_until_ready(db, move_first_shard("counters", 2));
  // Only a batch with changes for the worker is prepared.
  db.execute(sql("SELECT cleave_internal.stop_at('batch_prepared')"));
  pq::Connection asker = cluster.connect();
  asker.execute(sql("UPDATE counters SET n = 1; UPDATE plain.counters SET n = 1"));
  wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
  db.execute(sql("SELECT cleave_internal.stop_at('batch_decided')"));
  wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
  asker.send(sql("SELECT cleave.cutover({})", job));
  worker(2).execute(
      sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
          " WHERE application_name = {}",
          Text{"cleave " + text_of(db, sql("SELECT cleave_internal.stopped_process()"))}));
  // Keeps the resolver from completing the transaction until the job has run into it.
  pq::Connection holder = cluster.connect();
  holder.send(sql("BEGIN; LOCK cleave_internal.commit_record"));
  wait_until_blocked(db, holder.backend());
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  holder.finish();
  wait_until_blocked_on_a_worker();
  holder.execute(sql("COMMIT"));
  asker.finish();
  EXPECT_EQ(wait_for(db, job), "done");
  EXPECT_THAT(database.log(), testing::Not(testing::HasSubstr("will try again after")));
  stop_writers();
  wait_until("the resolver reports", [&] {
    return database.log().find("committed transaction cleave_") != std::string::npos;
  });
  expect_every_row();
  expect_nothing_left();
}

int rounds() { return std::getenv("CLEAVE_EVERY_FAULT") != nullptr ? kFaults.size() : 1; }

INSTANTIATE_TEST_SUITE_P(Local, FaultPoints,
                         testing::Combine(testing::Values(0), testing::Range(0, rounds())));
INSTANTIATE_TEST_SUITE_P(OnWorkers, FaultPoints,
                         testing::Combine(testing::Values(2), testing::Range(0, rounds())));

}  // namespace
}  // namespace cleave::test
