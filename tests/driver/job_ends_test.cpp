// A job has ended only when every worker has committed its part.

#include <gmock/gmock.h>

#include "driver/ordeal.h"
#include "extension/reshard/job_control.h"

namespace cleave::test {
namespace {

// The coordinator has committed a move to worker 2, which has only prepared it.
class PreparedSwap : public Ordeal {
 protected:
  PreparedSwap() : Ordeal(2) {
    fill_tables();
    job = run_until_ready(db, move_first_shard("counters", 2));
    db.execute(sql("SELECT cleave_internal.stop_at('swap_decided')"));
    caller.send(sql("SELECT cleave.cutover({})", job));
    wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
  }

  void expect_call_to_return_when_committed() {
    EXPECT_EQ(text_of(caller.finish()), "done");
    EXPECT_EQ(text_of(ask(sql("SELECT gid FROM pg_prepared_xacts"), 2)), "");
    expect_every_row();
    expect_nothing_left();
  }

  JobId job;
  pq::Connection caller = cluster.connect();
};

TEST_F(PreparedSwap, IsAwaitedWhenItsConnectionIsLost) {
  worker(2).execute(
      sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
          " WHERE application_name = 'cleave ' || {}",
          db.value<ProcessId>(sql("SELECT cleave_internal.stopped_process()"))));
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  expect_call_to_return_when_committed();
}

TEST_F(PreparedSwap, IsAwaitedWhileItsWorkerIsDown) {
  cluster.node(2).server().crash();
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  wait_until(db,
             sql("SELECT retries > 2 OR state = 'done' FROM cleave.jobs WHERE job_id = {}", job));
  EXPECT_EQ(state_of_job(job), "cleaning_up");
  EXPECT_FALSE(caller.answered());
  cluster.node(2).server().start();
  expect_call_to_return_when_committed();
}

class SwapInTransaction : public Ordeal {
 protected:
  SwapInTransaction() : Ordeal(2) { fill_tables(); }
};

TEST_F(SwapInTransaction, IsDoneOnlyWhenItsWorkersHaveCommitted) {
  const Sql state = sql("SELECT state FROM cleave.jobs ORDER BY job_id DESC LIMIT 1");
  db.execute(sql(
      "BEGIN; CREATE TABLE few (id int); SELECT create_distributed_table('few', 'id'); COMMIT"));
  EXPECT_EQ(text_of(db, state), "done");

  pq::Connection caller = cluster.connect();
  caller.execute(
      sql("BEGIN; CREATE TABLE more (id int); SELECT create_distributed_table('more', 'id')"));
  db.execute(sql("SELECT cleave_internal.stop_at('swap_decided')"));
  caller.send(sql("COMMIT"));
  wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
  EXPECT_EQ(text_of(db, state), "cleaning_up");
  cluster.node(2).server().crash();
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  caller.finish();
  EXPECT_EQ(text_of(db, state), "cleaning_up");
  caller.send(sql("SELECT cleave.wait(max(job_id)) FROM cleave.jobs"));
  cluster.node(2).server().start();
  EXPECT_EQ(text_of(caller.finish()), "done");
  EXPECT_EQ(text_of(ask(sql("SELECT gid FROM pg_prepared_xacts"), 2)), "");
  wait_until(db, sql("SELECT count(*) = 0 FROM cleave_internal.job_swap"));
}

}  // namespace
}  // namespace cleave::test
