#include "tools/copier/copy_thread.h"

#include "tools/copier/chunk.h"
#include "tools/copier/faults.h"
#include "tools/copier/records.h"
#include "tools/copier/steward.h"
#include "tools/program/retry.h"

namespace cleave::copier {
namespace {

constexpr Milliseconds kIdlePeriod{50};

struct Standing {
  bool copied;
  bool chunks_finished;
  Pass pass;
  int seats;
};

class CopyThread {
 public:
  CopyThread(const Task& task, pq::Waiter& waiter)
      : task_(task), waiter_(waiter), retry_("copying", task.options.patience) {}

  void run() {
    for (;; waiter_.sleep_until(retry_.next_attempt())) {
      try {
        // Closing the connection rolls back, and gives up every lease.
        pq::Connection target = task_.connect_to_target(waiter_);
        return work_through(target);
      } catch (const Error& error) {
        if (!program::is_transient(error)) throw;
        if (view_ && !view_->intact()) view_.reset();
        retry_.failed(error);
      }
    }
  }

 private:
  Standing standing(Session& target) const {
    const Row row = target.row(sql(
        "SELECT state = 'copied', state <> 'planning' AND NOT EXISTS (SELECT FROM cleave_copy.chunk"
        " WHERE task_id = t.task_id AND state <> 'finished'), pass, max_workers"
        " FROM cleave_copy.task t WHERE task_id = {}",
        task_.id));
    return {row.get<bool>(0), row.get<bool>(1), row.get<Pass>(2), row.get<int>(3)};
  }

  void work_through(pq::Connection& target) {
    std::optional<int> seat;
    for (Standing now = standing(target); !now.copied; now = standing(target)) {
      if (now.pass != pass_ || now.chunks_finished) view_.reset();
      if (seat && *seat >= now.seats)
        Lease::seat(task_.id, *std::exchange(seat, {})).release(target);
      for (int number = 0; !seat && number < now.seats; ++number) {
        if (Lease::seat(task_.id, number).try_take(target)) seat = number;
      }
      if (seat && !view_) {
        act_as_steward(target);
      } else if (!seat || !copy_a_chunk(target)) {
        retry_.succeeded();
        waiter_.sleep_until(after(kIdlePeriod));
      }
    }
  }

  void act_as_steward(Session& target) {
    const Lease lease = Lease::steward(task_.id);
    lease.take(target);
    if (const Standing now = standing(target); now.chunks_finished) {
      if (!now.copied) finish_copy(task_, target, waiter_);
    } else {
      std::optional<SourceView> view = SourceView::join(task_, target, waiter_);
      if (view) view->publish(task_, target);
      if (!view) view = begin_pass(task_, target, waiter_);
      pass_ = standing(target).pass;
      view_ = std::move(view);
    }
    lease.release(target);
  }

  // False when every unfinished chunk has a thread.
  bool copy_a_chunk(pq::Connection& target) {
    for (const Row& row : target.query(
             sql("SELECT {} FROM cleave_copy.chunk WHERE task_id = {} AND state <> 'finished'"
                 " AND pass = {} ORDER BY chunk_id LIMIT {}",
                 Chunk::columns(), task_.id, pass_, kMostThreads + 1))) {
      const Chunk chunk(row);
      const Lease lease = Lease::chunk(task_.id, chunk.id);
      if (!lease.try_take(target)) continue;
      copy(target, chunk);
      lease.release(target);
      return true;
    }
    return false;
  }

  // The rows commit with the mark, and the mark can be set only once and only in its pass.
  void copy(pq::Connection& target, const Chunk& chunk) {
    const auto mark = [&](const char* state) {
      return sql(
          "UPDATE cleave_copy.chunk SET state = {} WHERE chunk_id = {} AND pass = {}"
          " AND state <> 'finished' RETURNING 1",
          Text{state}, chunk.id, pass_);
    };
    target.execute(sql("SET LOCAL synchronous_commit = off; {}", mark("active")));
    if (target.query(sql("BEGIN; {}", mark("finished"))).empty())
      return target.execute(sql("ROLLBACK"));
    const Receipt receipt = transfer(task_, *view_, chunk, target, waiter_);
    maybe_inject_fault(task_.options);
    target.execute(
        sql("UPDATE cleave_copy.chunk SET rows = {}, horizon = {}, digest = {} WHERE chunk_id = {};"
            "COMMIT",
            receipt.rows, receipt.horizon, Text{receipt.digest}, chunk.id));
    retry_.succeeded();
  }

  const Task& task_;
  pq::Waiter& waiter_;
  program::Retry retry_;
  // Outlasts the target's failures, so that those cost only a chunk.
  std::optional<SourceView> view_;
  Pass pass_;
};

}  // namespace

void work(const Task& task, pq::Waiter& waiter) { CopyThread(task, waiter).run(); }

}  // namespace cleave::copier
