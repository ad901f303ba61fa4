#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/clock.h"
#include "core/base/session.h"
#include "core/job/state.h"

namespace cleave::job {

struct Progress {
  std::int64_t rows_copied = 0;
  std::optional<std::int64_t> rows_total;
  std::optional<std::uint64_t> lag_bytes;
  std::optional<std::string> blocked_by;

  bool operator==(const Progress&) const = default;
};

// The settings that a user's session overrode. The others follow the configuration.
struct PinnedSettings {
  std::optional<int> max_workers;
  std::optional<int> max_copy_rate_kb;
  std::optional<int> cutover_lock_timeout_ms;
  std::optional<double> copy_fault_probability;
  std::optional<bool> verify_before_cutover;

  bool operator==(const PinnedSettings&) const = default;
};

// The columns that hold them, and their values.
Sql pinned_columns();
Sql to_sql(const PinnedSettings& pinned);

using Moment = std::chrono::sys_time<std::chrono::microseconds>;

inline Moment this_moment() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

// The latest comparison of sources and targets.
struct Verdict {
  Moment began_at;
  std::int64_t source_rows = 0;
  std::int64_t differences = 0;
  // Why there is no result.
  std::optional<std::string> obstacle;
};

struct Status {
  State state;
  bool may_cut_over;
  bool paused;
  Progress progress;
  PinnedSettings pinned;
  std::optional<Verdict> verdict;
  // Why the job failed, or is cleaning up in order to.
  std::optional<Error> error;
};

// How blocked_by begins while the job waits to try again.
inline constexpr std::string_view kRetrying = "a retry after: ";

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
  void report_fault(const Error& fault) const;
  void allow_cutover() const;
  void set_paused(bool paused) const;
  void pin(const PinnedSettings& pinned) const;
  // Goes back to copying, and forgets what was copied.
  void start_over() const;

  // Each starts the clean-up and fixes how the job will end. The first call decides.
  void succeed() const;
  void cancel() const { decide(State::cancelled, std::nullopt); }
  void fail(const Error& error) const { decide(State::failed, error); }
  // Enters the state that was decided, and forgets the job's plan.
  void end() const;

  // The position up to which the new shards hold the changes made on a node.
  Lsn position(NodeId node) const;
  void store_position(NodeId node, Lsn position) const;
  // Those that have a position, and are still in the cluster.
  std::vector<NodeId> followed_nodes() const;
  // Those with sources or targets.
  std::vector<NodeId> involved_nodes() const;
  // The workers that are not known to have committed the cutover.
  std::vector<NodeId> nodes_with_unconfirmed_swap() const;

 private:
  void decide(State outcome, const std::optional<Error>& error) const;
  void update(const Sql& assignments) const;

  Session* session_;
  JobId job_;
};

}  // namespace cleave::job
