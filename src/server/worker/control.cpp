#include "server/worker/control.h"

#include "server/bridge/spi.h"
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
      await_progress([&] { return job::has_ended(read().state) || satisfied(*last_); });
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCancelled) throw;
      throw Error(error.state(), "{}", error.message())
          .with_hint(
              "Job {0} goes on. Follow it with cleave.wait({0}), or stop it with "
              "cleave.cancel({0}).",
              job_.value());
    }
    pg_call(AcceptInvalidationMessages);
    return *last_;
  }

  bool held_up() const {
    return last_->progress.blocked_by && Clock::now() - blocked_since_ >= kHeldUp;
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
  if (status.state != State::failed) return status.state;
  const Error& cause = status.error.value();
  throw Error(cause.state(), "job {} failed: {}", job.value(), cause.message())
      .with_detail("{}", cause.detail())
      .with_hint("{}", cause.hint());
}

void ask(JobId job, move::Requests requests) {
  if (job::has_ended(job::Record(catalog_session(), job).read().state)) return;
  ask_of_job(key_of(job), requests);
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
  ask(job, {.cutover = true});
  Follower follower(job);
  const Status status =
      follower.until([&](const Status& now) { return now.may_cut_over && follower.held_up(); });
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

}  // namespace cleave::server
