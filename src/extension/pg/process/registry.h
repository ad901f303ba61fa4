#pragma once

// The server's unfinished jobs, in shared memory: which have a process, and what users have asked
// of them. The catalog is the record; this is rebuilt from it when the server starts.

#include <limits>

#include "core/base/clock.h"
#include "driver/host.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

struct JobKey {
  DatabaseId database;
  JobId job;

  bool operator==(const JobKey&) const = default;
};

// A database's maintenance is kept running as a job is, under an id that no job has.
inline constexpr JobId kMaintenance{-1};
// And so is the request that a database be searched for unfinished work.
inline constexpr JobId kSearch{std::numeric_limits<JobId::Value>::max()};

// A job of the current database.
JobKey key_of(JobId job);

// Makes this the job's process, unless it has one. If the process ends before
// forget_job(), the launcher starts another.
bool claim_job(JobKey key);
void forget_job(JobKey key);

// Adds to the job's requests, and sees to it that it has a process.
void ask_of_job(JobKey key, driver::Requests requests, const job::PinnedSettings& settings = {});
job::PinnedSettings take_new_settings(JobKey key);
// No background process was free for it. Senders then take turns.
void note_starved(JobKey key);
bool any_job_is_starved();
// A job that has no process gets one no sooner than this.
void postpone_job(JobKey key, Duration delay);
// A job in reserve gets a process after the delay, unless it is released first. Does not throw.
void keep_in_reserve(JobKey key, Duration delay);
void release_from_reserve(JobKey key);
// For its process, which must end if this returns true.
bool forget_unless_in_reserve(JobKey key);
driver::Requests requests_of(JobKey key);

// For the launcher, whose latch is set whenever a job is left without a process.
void become_launcher();
struct Orphans {
  // A job is due again a second after it was last returned here.
  std::vector<JobKey> due;
  bool any = false;
};
Orphans take_orphans();

// Wakes those who wait for a job's row to change.
void announce_progress();
// Reads `done` until it is true: after each announcement, and a few times a second.
void await_progress(const std::function<bool()>& done);

}  // namespace cleave::extension
