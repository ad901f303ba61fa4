#include "server/reshape/cutover.h"

#include "job/record.h"
#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/plan/obstacles.h"
#include "server/reshape/polite_locks.h"
#include "server/reshape/scratch.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace cleave::server {
namespace {

struct Rehearsal {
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

// The locks are released next. Removing the old files comes after that.
void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (event != XACT_EVENT_COMMIT || pause_start == Deadline{}) return;
  pause_length = Clock::now() - std::exchange(pause_start, {});
}

void listen() {
  static bool listening = false;
  if (std::exchange(listening, true)) return;
  pg_call(CacheRegisterRelcacheCallback, on_relation_change, Datum{0});
  pg_call(RegisterXactCallback, on_transaction_event, nullptr);
}

}  // namespace

void rehearse_cutover(JobId job) {
  listen();
  rehearsal = {plan_of(job), {}, {}};
  for (const PlannedTable& table : *rehearsal.plan) {
    rehearsal.watched.insert(table.table);
    for (const Source& source : table.sources) rehearsal.watched.insert(source.relation);
  }
  for (const PlannedTable& table : *rehearsal.plan) {
    if (definition_of(table.table) == table.definition) continue;
    throw Error(sqlstate::kStartOver, "\"{}\" was changed during the job",
                relation_name(table.table));
  }
  require_still_suitable(*rehearsal.plan);
  rehearsal.locks = locks_for_swap(*rehearsal.plan);
}

std::optional<Oid> lock_for_cutover(JobId job, Milliseconds timeout,
                                    const std::vector<Oid>& first) {
  if (!rehearsal.plan) rehearse_cutover(job);
  std::vector<NeededLock> locks = rehearsal.locks;
  std::ranges::stable_sort(locks, {}, [&](const NeededLock& lock) {
    return std::ranges::find(first, lock.relation) - first.begin();
  });
  pause_start = Clock::now();
  return lock_politely(locks, timeout);
}

void swap_for_job(JobId job) {
  const ActAs superuser = ActAs::superuser();
  // Whoever holds a further lock that the swap needs may be waiting for one that it has.
  set_locally("lock_timeout", "10ms");
  pg_call(AcceptInvalidationMessages);
  if (rehearsal.outdated || !rehearsal.plan) rehearse_cutover(job);
  const std::shared_ptr<const Plan> plan = rehearsal.plan;
  forget_plan(job);
  release_targets(job, *plan);
  swap_tables(*plan);
  job::Record(catalog_session(), job).succeed();
}

Duration last_pause() { return pause_length; }

}  // namespace cleave::server
