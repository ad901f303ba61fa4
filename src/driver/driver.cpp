#include "driver/driver.h"

#include <algorithm>
#include <array>

#include "core/job/errors.h"
#include "driver/backends.h"
#include "driver/disks.h"
#include "driver/steps.h"
#include "driver/timelines.h"

namespace cleave::driver {
namespace {

using job::State;

struct Step {
  State first;
  // A job in a later state has this step behind it.
  State last;
  void (*perform)(Run&);
};

// The cutover's own transaction moves the job on to cleaning_up.
constexpr std::array kReshard{
    Step{State::copying, State::copying, copy_rows},
    Step{State::indexing, State::indexing, build_indexes},
    Step{State::catching_up, State::cutting_over, follow_and_cut_over},
};

// The nodes are still watched, because the slots keep WAL meanwhile.
[[noreturn]] void sit_out_pause(Run& run) {
  run.set_held_up_by(fmt::format("cleave.resume({})", run.job().value()));
  while (true) run.wait({}, kNever);
}

class Driver {
 public:
  Driver(Host& host, JobId job)
      : host_(&host), record_(host.home(), job), tenure_{Tuning(host, job)} {}

  void run() {
    while (true) {
      try {
        end_backends(host_->home(), record_.id(), *host_);
        release_space(host_->home());
        const job::Status status = record_.read();
        if (job::has_ended(status.state)) return;
        paused_ = status.paused;
        cleaning_up_ = status.state == State::cleaning_up;
        cleaning_up_ ? clean_up(status) : proceed();
      } catch (const Interrupted&) {
        tenure_.setbacks.forget();
      } catch (const Error& error) {
        recover_from(error);
      }
    }
  }

 private:
  // Runs with no backend of the job alive, so a cutover has either committed or never will.
  void proceed() {
    const Requests requests = host_->requests();
    if (requests.cancel) {
      host_->log("is cancelled");
      return record_.cancel();
    }
    if (fatal_) return fail();
    if (start_over_) record_.start_over();
    start_over_ = false;
    if (requests.pause.value_or(paused_) != paused_) {
      host_->log(paused_ ? "is resumed" : "is paused");
      tenure_.setbacks.forget();
      return record_.set_paused(!paused_);
    }
    Run run(*host_, record_.id(), tenure_);
    run.attend();
    set_space_aside(run);
    if (paused_) sit_out_pause(run);
    require_same_timelines(run);
    run.reach(job::FaultPoint::started);
    for (const Step& step : kReshard) {
      if (run.state() > step.last) continue;
      run.enter(step.first);
      step.perform(run);
    }
  }

  void fail() {
    try {
      record_.fail(*fatal_);
    } catch (const Error& error) {
      if (error.state() != sqlstate::kDiskFull) throw;
      // The slots must not go on keeping WAL until there is room to record that.
      Run run(*host_, record_.id(), tenure_);
      drop_slots(run);
      throw;
    }
  }

  void clean_up(const job::Status& status) {
    Run run(*host_, record_.id(), tenure_);
    discard_scratch(run);
    run.reach(job::FaultPoint::scratch_dropped);
    await_commits(run, *host_);
    if (status.error && status.error->state() == sqlstate::kDiskFull) free_kept_wal(run);
    host_->drop_login();
    record_.end();
  }

  // The clean-up is retried for as long as it takes: giving up would leave a slot behind.
  void recover_from(const Error& error) {
    using Response = Setbacks::Response;
    const Response response = tenure_.setbacks.respond_to(
        error.state(), paused_ ? Duration::max() : tenure_.tuning.now().retry_timeout);
    if (response == Response::give_up && !cleaning_up_ && !fatal_) {
      host_->log(fmt::format("has failed: {}", error.message()));
      fatal_ = error;
      return tenure_.setbacks.forget();
    }
    start_over_ |= response == Response::start_over;
    host_->log(fmt::format("will {} after: {}", start_over_ ? "start over" : "try again",
                           error.message()));
    // A backend that is still there may hold a lock on the job's row.
    end_backends(host_->home(), record_.id(), *host_);
    report_fault(error);
    for (const Deadline end = after(tenure_.setbacks.back_off());
         Clock::now() < end && !is_wanted();) {
      host_->wait({}, end);
    }
  }

  // Ending the process for this would forget why the job has failed.
  void report_fault(const Error& fault) {
    try {
      record_.report_fault(fault);
    } catch (const Error& error) {
      if (error.state() != sqlstate::kDiskFull) throw;
    }
  }

  bool is_wanted() const {
    const Requests requests = host_->requests();
    return !cleaning_up_ && (requests.cancel || requests.pause.value_or(paused_) != paused_);
  }

  Host* host_;
  job::Record record_;
  Tenure tenure_;
  bool paused_ = false;
  bool cleaning_up_ = false;
  bool start_over_ = false;
  std::optional<Error> fatal_;
};

}  // namespace

void drive(Host& host, JobId job) { Driver(host, job).run(); }

}  // namespace cleave::driver
