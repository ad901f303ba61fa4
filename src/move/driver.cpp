#include "move/driver.h"

#include <algorithm>
#include <array>

#include "move/backends.h"
#include "move/steps.h"

namespace cleave::move {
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

constexpr int kMostFaultsInARow = 12;
constexpr Milliseconds kFirstBackOff{50};
constexpr Milliseconds kLongestBackOff{5000};
// An attempt that lasted this long was working, so its fault starts a new count.
constexpr std::chrono::minutes kHealthyAttempt{1};

bool may_pass(SqlState state) {
  return (state.in_class_of(sqlstate::kConnectionFailure) &&
          state != sqlstate::kProtocolViolation) ||
         state.in_class_of(sqlstate::kDeadlock) || state.in_class_of(sqlstate::kAdminShutdown) ||
         state == sqlstate::kLockNotAvailable || state == sqlstate::kTooManyConnections ||
         state == sqlstate::kInUse || state == sqlstate::kStartOver;
}

class Driver {
 public:
  Driver(Host& host, JobId job) : host_(&host), record_(host.home(), job) {}

  void run() {
    while (true) {
      const Deadline started = Clock::now();
      try {
        end_backends(host_->home(), record_.id(), *host_);
        const State state = record_.read().state;
        if (job::has_ended(state)) return;
        if (state == State::cleaning_up) {
          clean_up();
        } else {
          proceed();
        }
      } catch (const Error& error) {
        if (Clock::now() - started > kHealthyAttempt) faults_ = 0;
        recover_from(error);
      }
    }
  }

 private:
  // Runs with no backend of the job alive, so a cutover has either committed or never will.
  void proceed() {
    if (host_->requests().cancel) return record_.cancel();
    if (fatal_) return record_.fail(*fatal_);
    if (start_over_) record_.enter(State::copying);
    start_over_ = false;
    try {
      Run run(*host_, record_.id());
      for (const Step& step : kReshard) {
        if (run.state() > step.last) continue;
        run.enter(step.first);
        step.perform(run);
      }
    } catch (const Cancelled&) {
      host_->log("is cancelled");
    }
  }

  void clean_up() {
    Run run(*host_, record_.id());
    discard_scratch(run);
    host_->drop_login();
    record_.end();
  }

  // The clean-up is retried for as long as it takes: giving up would leave a slot behind.
  void recover_from(const Error& error) {
    ++faults_;
    start_over_ |= error.state() == sqlstate::kStartOver;
    if (!fatal_ && (!may_pass(error.state()) || faults_ > kMostFaultsInARow)) {
      host_->log(fmt::format("has failed: {}", error.message()));
      fatal_ = error;
      faults_ = 0;
      return;
    }
    host_->log(fmt::format("will try again after: {}", error.message()));
    const Duration back_off = kFirstBackOff * (1 << std::min(faults_ - 1, kMostFaultsInARow));
    host_->sleep_until(after(std::min<Duration>(back_off, kLongestBackOff)));
  }

  Host* host_;
  job::Record record_;
  int faults_ = 0;
  bool start_over_ = false;
  std::optional<Error> fatal_;
};

}  // namespace

void drive(Host& host, JobId job) { Driver(host, job).run(); }

}  // namespace cleave::move
