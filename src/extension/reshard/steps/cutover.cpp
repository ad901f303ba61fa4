#include "extension/reshard/steps/cutover.h"

#include "core/job/record.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/locks.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/plan/passages.h"
#include "extension/reshard/plan/table_facts.h"
#include "extension/reshard/record/claims.h"
#include "extension/reshard/steps/scratch.h"
#include "extension/reshard/steps/swap.h"
#include "extension/reshard/steps/workers.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
#include "utils/resowner.h"
}

namespace cleave::extension {
namespace {

constexpr Milliseconds kWaitForFurtherLocks{10};

struct Rehearsal {
  JobId job;
  std::shared_ptr<const Plan> plan;
  std::vector<NeededLock> locks;
  std::set<Oid> watched;
  bool outdated = false;
};

Rehearsal rehearsal;
Deadline pause_start;
Duration pause_length{};

void on_relation_change(Datum /*unused*/, Oid relation) {
  rehearsal.outdated |= relation == InvalidOid || rehearsal.watched.contains(relation);
}

// Workers have committed by now, and the locks are released next. The old files go after that.
void on_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void* /*unused*/) {
  if (phase != RESOURCE_RELEASE_BEFORE_LOCKS || !is_commit || !is_top_level ||
      pause_start == Deadline{})
    return;
  pause_length = Clock::now() - std::exchange(pause_start, {});
}

void listen() {
  static bool listening = false;
  if (std::exchange(listening, true)) return;
  listen_to_relation_changes(on_relation_change);
  pg_call(RegisterResourceReleaseCallback, on_release, nullptr);
}

void rehearse_here(JobId job) {
  listen();
  rehearsal = {job, plan_of(job), {}, {}};
  for (const PlannedTable& table : *rehearsal.plan) {
    rehearsal.watched.insert(table.table);
    for (const Source& source : table.sources) rehearsal.watched.insert(source.relation);
  }
  for (const PlannedTable& table : *rehearsal.plan) {
    if (this_node() != kCoordinator || definition_of(table.table) == table.definition) continue;
    throw Error(sqlstate::kStartOver, "\"{}\" was changed during the job",
                relation_name(table.table));
  }
  require_still_suitable(*rehearsal.plan);
  rehearsal.locks = locks_for_swap(*rehearsal.plan);
}

// Waiting longer for its lock would have cancelled it too.
void cancel_autovacuum_of(Oid relation) {
  catalog_session().execute(
      sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)"
          " WHERE backend_type = 'autovacuum worker' AND query NOT LIKE '%to prevent wraparound%'"
          " AND relation = {} AND database = {}",
          relation, MyDatabaseId));
}

void rehearse_if_needed(JobId job) {
  pg_call(AcceptInvalidationMessages);
  if (rehearsal.outdated || rehearsal.job != job) rehearse_here(job);
}

}  // namespace

void rehearse_cutover(JobId job) {
  OnWorkers workers(*plan_of(job), sql("SELECT cleave_internal.rehearse_cutover({})", job),
                    Access::read);
  rehearse_here(job);
  workers.finish();
}

std::optional<Oid> lock_for_cutover(JobId job, Milliseconds timeout,
                                    const std::vector<Oid>& first) {
  if (rehearsal.job != job) rehearse_here(job);
  std::vector<NeededLock> locks = rehearsal.locks;
  std::ranges::stable_sort(locks, {}, [&](const NeededLock& lock) {
    return std::ranges::find(first, lock.relation) - first.begin();
  });
  // Unrelated DDL can hold this for long, so it comes before the application has to wait.
  if (!workers_in(*rehearsal.plan).empty()) keep_publications_still();
  pause_start = Clock::now();
  if (const std::optional<Oid> contended = lock_or_give_up(locks, timeout)) {
    cancel_autovacuum_of(*contended);
    return contended;
  }
  // The application reaches workers only through here, so they are normally free by now.
  const Plan& plan = *rehearsal.plan;
  for (const Row::Field& contended :
       OnWorkers(plan, sql("SELECT cleave_internal.lock_for_cutover({}, {}, ARRAY[]::oid[])", job,
                           std::min(timeout, kWaitForFurtherLocks).count()))
           .finish()) {
    if (contended) return plan.front().table;
  }
  return std::nullopt;
}

void swap_for_job(JobId job) {
  const ActAs superuser = ActAs::superuser();
  // Whoever holds a further lock that the swap needs may be waiting for one that it has.
  set_locally("lock_timeout", std::to_string(kWaitForFurtherLocks.count()));
  claim_to_swap(job);
  rehearse_if_needed(job);
  const std::shared_ptr<const Plan> plan = rehearsal.plan;
  put_targets_in_place(job, *plan);
  job::Record(catalog_session(), job).succeed();
}

void put_targets_in_place(JobId job, const Plan& plan) {
  if (!workers_in(plan).empty()) {
    keep_publications_still();
    order_streams_across(job, plan);
  }
  OnWorkers workers(plan, sql("SELECT cleave_internal.swap({})", job));
  forget_plan(job);
  release_targets(job, plan);
  swap_tables(plan);
  workers.finish();
}

Duration last_pause() { return pause_length; }

}  // namespace cleave::extension
