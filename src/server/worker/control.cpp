#include "server/worker/control.h"

#include "server/bridge/spi.h"
#include "server/settings.h"
#include "server/worker/registry.h"

extern "C" {
#include "utils/inval.h"
}

namespace cleave::server {
namespace {

using job::State;
using job::Status;

constexpr std::chrono::seconds kNoticeInterval{5};
// A transaction that is in the way for this long is not about to end.
constexpr std::chrono::seconds kHeldUp{1};
// Nor is a node that has been away for this long just restarting.
constexpr std::chrono::seconds kStranded{30};

std::string describe(const Status& status) {
  std::string text{job::name_of(status.state)};
  const job::Progress& progress = status.progress;
  if (status.state == State::copying && progress.rows_total) {
    text += fmt::format(", {} of about {} rows", progress.rows_copied, *progress.rows_total);
  } else if (status.state == State::done) {
    text += fmt::format(", {} rows copied", progress.rows_copied);
  } else if (progress.lag_bytes.value_or(0) > 0) {
    text += fmt::format(", {} bytes behind", *progress.lag_bytes);
  }
  if (progress.blocked_by) text += fmt::format(", waiting for {}", *progress.blocked_by);
  return text;
}

class Follower {
 public:
  explicit Follower(JobId job) : job_(job) {}

  Status until(const std::function<bool(const Status&)>& satisfied) {
    try {
      await_progress(
          [&] { return job::has_ended(read().state) || stranded() || satisfied(*last_); });
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCancelled) throw;
      throw Error(error.state(), "{}", error.message())
          .with_hint(
              "Job {0} goes on. Follow it with cleave.wait({0}), or stop it with "
              "cleave.cancel({0}).",
              job_.value());
    }
    if (stranded()) {
      report(WARNING, fmt::format("job {} cannot finish its clean-up yet", job_.value()),
             fmt::format("It waits for {}", last_->progress.blocked_by.value_or("")),
             "It goes on trying. If a node is gone for good, remove it with cleave.remove_node().");
    }
    pg_call(AcceptInvalidationMessages);
    return *last_;
  }

  bool held_up() const {
    return last_->progress.blocked_by && Clock::now() - blocked_since_ >= kHeldUp;
  }

  // The outcome is certain, and the clean-up keeps failing.
  bool stranded() const {
    return last_->state == State::cleaning_up && Clock::now() - blocked_since_ >= kStranded &&
           last_->progress.blocked_by.value_or("").starts_with(job::kRetrying);
  }

 private:
  const Status& read() {
    Status status = job::Record(catalog_session(), job_).read();
    const std::optional<std::string>& blocker = status.progress.blocked_by;
    const bool new_blocker = !last_ || last_->progress.blocked_by != blocker;
    if (new_blocker) blocked_since_ = Clock::now();
    if (!last_ || last_->state != status.state || Clock::now() >= next_notice_) {
      report(NOTICE, fmt::format("job {}: {}", job_.value(), describe(status)));
      next_notice_ = after(kNoticeInterval);
    }
    if (blocker && blocker->find(fmt::format("pid {} ", MyProcPid)) != std::string::npos &&
        !new_blocker && held_up() && !requests_of(key_of(job_)).cancel) {
      throw Error(sqlstate::kDeadlock, "cannot wait for job {}", job_.value())
          .with_detail("The job is waiting for this transaction to end.")
          .with_hint("Commit first. The job goes on, and cleave.wait({}) follows it.",
                     job_.value());
    }
    return last_.emplace(std::move(status));
  }

  JobId job_;
  std::optional<Status> last_;
  Deadline next_notice_;
  Deadline blocked_since_;
};

State state_or_error(JobId job, const Status& status) {
  if (!status.error) return status.state;
  const Error& cause = *status.error;
  throw Error(cause.state(), "job {} failed: {}", job.value(), cause.message())
      .with_detail("{}", cause.detail())
      .with_hint("{}", cause.hint());
}

Status status_of(JobId job) { return job::Record(catalog_session(), job).read(); }

bool is_decided(const Status& status) { return status.state >= State::cleaning_up; }

void ask(JobId job, move::Requests requests, const job::PinnedSettings& settings = {}) {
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
  return Follower(job).until([&](const Status& status) {
    return status.paused == paused || is_decided(status) ||
           requests_of(key_of(job)).pause == !paused;
  });
}

}  // namespace

State wait_for_job(JobId job) {
  return state_or_error(job, Follower(job).until([&](const Status& status) {
    const move::Requests requests = requests_of(key_of(job));
    return status.state == State::ready && !status.may_cut_over && !requests.cutover &&
           !requests.cancel;
  }));
}

State cut_over_job(JobId job) {
  require_not_paused(job, status_of(job));
  ask(job, {.cutover = true});
  Follower follower(job);
  const Status status = follower.until([&](const Status& now) {
    return now.may_cut_over && follower.held_up() &&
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
  const State state = Follower(job).until([](const Status&) { return false; }).state;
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
  const Status status = Follower(job).until(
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

}  // namespace cleave::server
