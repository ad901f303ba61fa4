#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>

#include "core/job/record.h"
#include "driver/host.h"
#include "driver/lag.h"
#include "driver/setbacks.h"
#include "driver/tuning.h"

namespace cleave::driver {

// Thrown out of any wait once a user has cancelled, paused or resumed the job.
class Interrupted final : public std::exception {};

// What the driver keeps from one attempt to the next.
struct Tenure {
  Tuning tuning;
  Setbacks setbacks{};
  std::map<NodeId, Lag> lags{};
};

// One attempt at a job: what its steps share. As the waiter of the attempt's connections, it
// notices requests and keeps the job's row current however long a statement takes.
class Run final : public pq::Waiter {
 public:
  Run(Host& host, JobId job, Tenure& tenure);

  JobId job() const { return record_.id(); }
  const job::Record& record() const { return record_; }
  Session& home() { return host_->home(); }
  Settings settings() { return tenure_->tuning.now(); }
  void log(const std::string& message) { host_->log(message); }
  void reach(job::FaultPoint point) { host_->reach(point); }

  // The coordinator, and the workers with sources or targets.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  Lag& lag_on(NodeId node) { return tenure_->lags[node]; }
  // Statements there run one by one, outside the job's transactions.
  Session& session_on(NodeId node);
  std::string slot_on(NodeId node);

  job::State state() const { return status_.state; }
  void enter(job::State state);
  bool may_cut_over() const { return status_.may_cut_over; }
  bool is_paused() const { return status_.paused; }
  bool relies_on_slots() const { return relies_on_slots_; }
  void rely_on_slots() { relies_on_slots_ = true; }

  const std::optional<job::Verdict>& verdict() const { return status_.verdict; }
  void reread_verdict() { status_.verdict = record_.read().verdict; }
  // The request for a verification that no verdict answers yet.
  std::optional<job::Moment> open_question();

  // Earlier faults no longer count: work was done that a later attempt need not repeat.
  void note_advance() { tenure_->setbacks.forget(); }
  // For work that every attempt does, perhaps just before the same fault: it counts only after a
  // while.
  void note_routine();

  // Changes show in the job's row within a moment.
  job::Progress& progress() { return progress_; }
  // Names what the driver itself holds back for. Lock waits are found without being told.
  void set_held_up_by(std::optional<std::string> who) { held_up_by_ = std::move(who); }
  void set_outrun(std::optional<Duration> lag);

  pq::Connection connect(NodeId node = kCoordinator);
  pq::Connection connect_for_replication(NodeId node);

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;
  // Does what wait() does besides waiting, for a loop that may be too busy to wait.
  void attend();

  // While the application is locked out, waits do nothing else.
  class Undisturbed {
   public:
    explicit Undisturbed(Run& run) : run_(&run) { run_->undisturbed_ = true; }
    Undisturbed(const Undisturbed&) = delete;
    Undisturbed& operator=(const Undisturbed&) = delete;
    ~Undisturbed() { run_->undisturbed_ = false; }

   private:
    Run* run_;
  };

 private:
  pq::Connection open(pq::Address address, pq::Waiter& waiter);
  pq::Address address_of(NodeId node);
  void publish_progress();

  Host* host_;
  Tenure* tenure_;
  job::Record record_;
  // As it stands in the catalog.
  job::Status status_;
  job::Progress progress_;
  std::optional<std::string> held_up_by_;
  std::optional<std::string> outrun_;
  std::vector<NodeId> nodes_;
  std::map<NodeId, pq::Connection> workers_;
  std::map<NodeId, std::string> slots_;
  Deadline started_ = Clock::now();
  Ticker heartbeat_;
  Ticker watch_;
  bool relies_on_slots_ = false;
  bool undisturbed_ = false;
};

}  // namespace cleave::driver
