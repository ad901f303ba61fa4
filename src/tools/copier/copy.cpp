#include "tools/copier/copy.h"

#include "tools/copier/copy_thread.h"
#include "tools/copier/follow.h"
#include "tools/copier/progress.h"
#include "tools/copier/publication.h"
#include "tools/copier/records.h"
#include "tools/copier/steward.h"
#include "tools/program/crew.h"
#include "tools/program/report.h"
#include "tools/program/retry.h"
#include "tools/program/stop.h"

namespace cleave::copier {
namespace {

constexpr Milliseconds kTick{100};

void copy_rows(const Task& task, pq::Waiter& waiter) {
  stream::LazySession target(task.options.to, waiter);
  const Row standing = target.row(sql(
      "SELECT max_workers, state = 'copied' FROM cleave_copy.task WHERE task_id = {}", task.id));
  Progress progress(task);
  if (!standing.get<bool>(1)) {
    program::Crew crew;
    for (int left = standing.get<int>(0); left > 0; --left) {
      crew.start([&](pq::Waiter& own) { work(task, own); });
    }
    do {
      try {
        progress.show(target);
      } catch (const Error& error) {
        // The threads report an outage, and decide when to give up.
        if (!program::is_transient(error)) throw;
      }
    } while (!crew.one_returned(waiter, after(kTick)));
  }
  progress.show_end(target);
}

Error stopped_early() {
  return Error(sqlstate::kWrongState, "stopped before the task was done")
      .with_hint("The same command goes on with it.");
}

}  // namespace

void copy(const Options& options, pq::Waiter& waiter) {
  std::optional<Task> task;
  try {
    task.emplace(open_task(options, waiter));
    copy_rows(*task, waiter);
  } catch (const program::Stopped&) {
    throw stopped_early();
  }
  if (!options.follow) return;
  program::report_progress(fmt::format(
      R"(following changes; slot "{}" keeps the source's WAL until the task is removed with --drop)",
      *task->slot));
  try {
    follow(*task, waiter);
  } catch (const program::Stopped&) {
    if (options.drain) throw stopped_early();
  }
  pq::Connection target = task->connect_to_target(waiter);
  Lease::steward(task->id).take(target);
  stream::LazySession source(task->options.from, waiter);
  check_publication(*task, source, target);
  complete_targets(*task, target, waiter);
}

}  // namespace cleave::copier
