#include "extension/reshard/control/control.h"

#include "extension/pg/process/registry.h"
#include "extension/pg/spi.h"
#include "extension/reshard/control/job_wait.h"
#include "extension/reshard/control/settings.h"

namespace cleave::extension {
namespace {

using job::State;
using job::Status;

State state_or_error(JobId job, const Status& status) {
  if (!status.error) return status.state;
  const Error& cause = *status.error;
  throw Error(cause.state(), "job {} failed: {}", job.value(), cause.message())
      .with_detail("{}", cause.detail())
      .with_hint("{}", cause.hint());
}

Status status_of(JobId job) { return job::Record(catalog_session(), job).read(); }

bool is_decided(const Status& status) { return status.state >= State::cleaning_up; }

void ask(JobId job, driver::Requests requests, const job::PinnedSettings& settings = {}) {
  if (!job::has_ended(status_of(job).state)) ask_of_job(key_of(job), requests, settings);
}

void require_not_paused(JobId job, const Status& status) {
  if (!status.paused) return;
  throw Error(sqlstate::kWrongState, "job {} is paused", job.value())
      .with_hint("Let it go on with cleave.resume({}).", job.value());
}

// Someone else may ask for the opposite meanwhile.
Status set_paused(JobId job, bool paused, const job::PinnedSettings& settings) {
  ask(job, {.pause = paused}, settings);
  return JobWait(job).until([&](const Status& status) {
    return status.paused == paused || is_decided(status) ||
           requests_of(key_of(job)).pause == !paused;
  });
}

}  // namespace

State wait_for_job(JobId job) {
  return state_or_error(job, JobWait(job).until([&](const Status& status) {
    const driver::Requests requests = requests_of(key_of(job));
    return status.state == State::ready && !status.may_cut_over && !requests.cutover &&
           !requests.cancel;
  }));
}

State cut_over_job(JobId job) {
  require_not_paused(job, status_of(job));
  ask(job, {.cutover = true});
  JobWait wait(job);
  const Status status = wait.until([&](const Status& now) {
    return now.may_cut_over && !is_decided(now) && wait.held_up() &&
           !now.progress.blocked_by->starts_with(job::kRetrying);
  });
  if (status.state == State::cancelled) {
    throw Error(sqlstate::kWrongState, "job {} was cancelled", job.value());
  }
  if (!job::has_ended(status.state)) {
    report(NOTICE, fmt::format("job {} cuts over once {} is out of its way", job.value(),
                               *status.progress.blocked_by));
  }
  return state_or_error(job, status);
}

State cancel_job(JobId job) {
  ask(job, {.cancel = true});
  const State state = JobWait(job).until([](const Status&) { return false; }).state;
  if (state == State::done)
    report(WARNING, fmt::format("job {} had cut over already", job.value()));
  return state;
}

State pause_job(JobId job) {
  const Status status = set_paused(job, true, {});
  if (is_decided(status))
    report(WARNING, fmt::format("job {} has nothing left to pause", job.value()));
  return status.state;
}

State resume_job(JobId job) { return set_paused(job, false, session_settings()).state; }

Rows verify_job(JobId job) {
  const job::Moment asked_at = job::this_moment();
  const auto answered = [&](const Status& status) {
    return status.verdict && status.verdict->began_at >= asked_at;
  };
  require_not_paused(job, status_of(job));
  ask(job, {.verify = asked_at});
  const Status status = JobWait(job).until(
      [&](const Status& now) { return answered(now) || now.paused || is_decided(now); });
  if (!answered(status)) require_not_paused(job, status);
  if (!status.verdict) {
    throw Error(sqlstate::kWrongState, "job {} has no sources and new shards to compare any more",
                job.value())
        .with_hint(
            "Start a job with cutover => 'manual', or SET cleave.verify_before_cutover = on.");
  }
  const job::Verdict& verdict = *status.verdict;
  if (verdict.obstacle) {
    throw Error(sqlstate::kWrongState, "cannot verify job {}: {}", job.value(), *verdict.obstacle);
  }
  report(NOTICE,
         fmt::format("job {}: {} compared {} rows, and {}", job.value(),
                     answered(status) ? "has" : "its last verification", verdict.source_rows,
                     verdict.differences == 0 ? "all are equal" : "some differ"));
  return catalog_session().query(
      sql("SELECT table_name::oid, shard_id, key, problem FROM cleave_internal.job_difference"
          " WHERE job_id = {} ORDER BY 1, 2, length(key), key",
          job));
}

}  // namespace cleave::extension
