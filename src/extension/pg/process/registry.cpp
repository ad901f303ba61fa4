#include "extension/pg/process/registry.h"

#include <span>

#include "extension/pg/shared.h"

extern "C" {
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace cleave::extension {
namespace {

constexpr std::chrono::seconds kRestartInterval{1};
constexpr Milliseconds kLongestSleep{200};

struct Entry {
  // A job id of zero marks a free entry.
  JobKey key;
  // Null while the job has no process.
  Latch* process = nullptr;
  driver::Requests requests;
  job::PinnedSettings new_settings;
  Deadline next_start;
  bool starved = false;
  bool in_reserve = false;
};

struct Registry {
  Registry() { ConditionVariableInit(&progress); }

  Latch* launcher = nullptr;
  ConditionVariable progress{};
};

// Its lock covers the entries too.
const Shared<Registry> registry{"cleave jobs"};

// Jobs can outnumber the processes after max_worker_processes was lowered.
std::size_t capacity() { return max_worker_processes + 64; }
const Shared<Entry> job_entries{"cleave job entries", capacity};
std::span<Entry> entries() { return job_entries.all(); }

Entry* find(JobKey key) {
  const auto found = std::ranges::find(entries(), key, &Entry::key);
  return found != entries().end() ? &*found : nullptr;
}

Entry& find_or_add(JobKey key) {
  if (Entry* entry = find(key)) return *entry;
  Entry* free = find(JobKey{});
  if (free == nullptr) {
    throw Error(sqlstate::kLimitExceeded, "the server has too many unfinished jobs")
        .with_hint("Wait for some to end, or raise max_worker_processes.");
  }
  return *free = {key, nullptr, {}, {}, {}};
}

void wake(Latch* latch) {
  if (latch != nullptr) SetLatch(latch);
}

void on_exit(int /*code*/, Datum /*unused*/) {
  const Locked locked(registry);
  if (registry->launcher == MyLatch) registry->launcher = nullptr;
  for (Entry& entry : entries()) {
    if (entry.process != MyLatch) continue;
    entry.process = nullptr;
    wake(registry->launcher);
  }
}

}  // namespace

JobKey key_of(JobId job) { return {DatabaseId{MyDatabaseId}, job}; }

bool claim_job(JobKey key) {
  pg_call(before_shmem_exit, on_exit, Datum{0});
  const Locked locked(registry);
  Entry& entry = find_or_add(key);
  if (entry.process != nullptr) return false;
  entry.process = MyLatch;
  entry.starved = false;
  return true;
}

void forget_job(JobKey key) {
  const Locked locked(registry);
  if (Entry* entry = find(key)) *entry = {};
}

void ask_of_job(JobKey key, driver::Requests requests, const job::PinnedSettings& settings) {
  const Locked locked(registry);
  Entry& entry = find_or_add(key);
  entry.requests.cancel |= requests.cancel;
  entry.requests.cutover |= requests.cutover;
  if (requests.pause) entry.requests.pause = requests.pause;
  entry.requests.verify = std::max(entry.requests.verify, requests.verify);
  if (settings != job::PinnedSettings{}) entry.new_settings = settings;
  wake(entry.process != nullptr ? entry.process : registry->launcher);
}

job::PinnedSettings take_new_settings(JobKey key) {
  const Locked locked(registry);
  Entry* entry = find(key);
  return entry != nullptr ? std::exchange(entry->new_settings, {}) : job::PinnedSettings{};
}

void note_starved(JobKey key) {
  const Locked locked(registry);
  if (Entry* entry = find(key)) entry->starved = entry->process == nullptr;
}

bool any_job_is_starved() {
  const Locked locked(registry);
  return std::ranges::any_of(entries(), &Entry::starved);
}

void postpone_job(JobKey key, Duration delay) {
  const Locked locked(registry);
  if (Entry* entry = find(key)) entry->next_start = after(delay);
}

void keep_in_reserve(JobKey key, Duration delay) {
  const Locked locked(registry);
  if (find(key) == nullptr && find(JobKey{}) == nullptr) return;
  Entry& entry = find_or_add(key);
  entry.in_reserve = true;
  entry.next_start = after(delay);
  wake(registry->launcher);
}

void release_from_reserve(JobKey key) {
  const Locked locked(registry);
  Entry* entry = find(key);
  if (entry == nullptr) return;
  entry->in_reserve = false;
  if (entry->process == nullptr) *entry = {};
}

bool forget_unless_in_reserve(JobKey key) {
  const Locked locked(registry);
  Entry* entry = find(key);
  if (entry != nullptr && entry->in_reserve) return false;
  if (entry != nullptr) *entry = {};
  return true;
}

driver::Requests requests_of(JobKey key) {
  const Locked locked(registry);
  const Entry* entry = find(key);
  return entry != nullptr ? entry->requests : driver::Requests{};
}

void become_launcher() {
  pg_call(before_shmem_exit, on_exit, Datum{0});
  const Locked locked(registry);
  registry->launcher = MyLatch;
}

Orphans take_orphans() {
  const Locked locked(registry);
  Orphans orphans;
  for (Entry& entry : entries()) {
    if (entry.key == JobKey{} || entry.process != nullptr) continue;
    orphans.any = true;
    if (Clock::now() < entry.next_start) continue;
    entry.next_start = after(kRestartInterval);
    orphans.due.push_back(entry.key);
  }
  return orphans;
}

void announce_progress() { pg_call(ConditionVariableBroadcast, &registry->progress); }

void await_progress(const std::function<bool()>& done) {
  // `done` may use the server's one place for such a sleep, and then the timeout stands in.
  pg_call(ConditionVariablePrepareToSleep, &registry->progress);
  while (!done()) {
    pg_call(ConditionVariableTimedSleep, &registry->progress, kLongestSleep.count(),
            PG_WAIT_EXTENSION);
  }
  pg_call(ConditionVariableCancelSleep);
}

}  // namespace cleave::extension
