#include "extension/reshard/control/job_wait.h"

#include "extension/pg/process/registry.h"
#include "extension/pg/spi.h"

extern "C" {
#include "utils/inval.h"
}

namespace cleave::extension {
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

}  // namespace

Status JobWait::until(const std::function<bool(const Status&)>& satisfied) {
  try {
    await_progress([&] { return job::has_ended(read().state) || stranded() || satisfied(*last_); });
  } catch (ServerError& error) {
    if (error.state() == sqlstate::kCancelled) {
      error.set_hint(fmt::format(
          "Job {0} goes on. Follow it with cleave.wait({0}), or stop it with cleave.cancel({0}).",
          job_.value()));
    }
    throw;
  }
  if (stranded()) {
    report(WARNING, fmt::format("job {} cannot finish its clean-up yet", job_.value()),
           fmt::format("It waits for {}", last_->progress.blocked_by.value_or("")),
           "It goes on trying. If a node is gone for good, remove it with cleave.remove_node().");
  }
  pg_call(AcceptInvalidationMessages);
  return *last_;
}

bool JobWait::held_up() const {
  return last_->progress.blocked_by && Clock::now() - blocked_since_ >= kHeldUp;
}

// The outcome is in force on every node, and the clean-up keeps failing.
bool JobWait::stranded() const {
  return last_->state == State::cleaning_up && Clock::now() - blocked_since_ >= kStranded &&
         last_->progress.blocked_by.value_or("").starts_with(job::kRetrying) &&
         job::Record(catalog_session(), job_).nodes_with_unconfirmed_swap().empty();
}

const Status& JobWait::read() {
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
        .with_hint("Commit first. The job goes on, and cleave.wait({}) follows it.", job_.value());
  }
  return last_.emplace(std::move(status));
}

}  // namespace cleave::extension
