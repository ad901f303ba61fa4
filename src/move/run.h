#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>

#include "job/record.h"
#include "move/host.h"

namespace cleave::move {

// Thrown out of any wait once a user has cancelled the job.
class Cancelled final : public std::exception {};

// One attempt at a job: what its steps share. As the waiter of the attempt's connections, it
// notices requests and keeps the job's row current however long a statement takes.
class Run final : public pq::Waiter {
 public:
  Run(Host& host, JobId job);

  JobId job() const { return record_.id(); }
  const job::Record& record() const { return record_; }
  Session& home() { return host_->home(); }
  Settings settings() { return host_->settings(status_.pinned); }
  void log(const std::string& message) { host_->log(message); }
  // Statements there run one by one, outside the job's transactions.
  Session& session_on(NodeId node);
  std::string slot_on(NodeId node);

  job::State state() const { return status_.state; }
  void enter(job::State state);
  bool may_cut_over() const { return status_.may_cut_over; }

  // Changes show in the job's row within a moment.
  job::Progress& progress() { return progress_; }
  // Names what the driver itself holds back for. Lock waits are found without being told.
  void set_held_up_by(std::optional<std::string> who) { held_up_by_ = std::move(who); }

  pq::Connection connect();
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
  void publish_progress();

  Host* host_;
  job::Record record_;
  // As it stands in the catalog.
  job::Status status_;
  job::Progress progress_;
  std::optional<std::string> held_up_by_;
  std::map<NodeId, pq::Connection> workers_;
  Ticker heartbeat_;
  bool undisturbed_ = false;
};

}  // namespace cleave::move
