#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/session.h"
#include "job/state.h"

namespace cleave::job {

struct Progress {
  std::int64_t rows_copied = 0;
  std::optional<std::int64_t> rows_total;
  std::optional<std::uint64_t> lag_bytes;
  std::optional<std::string> blocked_by;

  bool operator==(const Progress&) const = default;
};

// The settings that the submitting session overrode. The others follow the configuration.
struct PinnedSettings {
  std::optional<int> max_workers;
  std::optional<int> max_copy_rate_kb;
  std::optional<int> cutover_lock_timeout_ms;
};

struct Status {
  State state;
  bool may_cut_over;
  Progress progress;
  PinnedSettings pinned;
  // Why the job failed, or is cleaning up in order to.
  std::optional<Error> error;
};

// A job's row in the catalog.
class Record {
 public:
  Record(Session& session, JobId job) : session_(&session), job_(job) {}

  JobId id() const { return job_; }
  // Throws when there is no such job.
  Status read() const;

  void enter(State state) const;
  void report(const Progress& progress) const;
  void report_pause(std::chrono::duration<double, std::milli> pause) const;
  void allow_cutover() const;

  // Each starts the clean-up and fixes how the job will end. The first call decides.
  void succeed() const { decide(State::done, std::nullopt); }
  void cancel() const { decide(State::cancelled, std::nullopt); }
  void fail(const Error& error) const { decide(State::failed, error); }
  // Enters the state that was decided, and forgets the job's plan.
  void end() const;

  // The position up to which the new shards hold the changes made on a node.
  Lsn position(NodeId node) const;
  void store_position(NodeId node, Lsn position) const;
  // Those that have a position, and are still in the cluster.
  std::vector<NodeId> followed_nodes() const;

 private:
  void decide(State outcome, const std::optional<Error>& error) const;
  void update(const Sql& assignments) const;

  Session* session_;
  JobId job_;
};

}  // namespace cleave::job
