// Jobs that are cancelled, fail, or lose a process, in each state.

#include <gmock/gmock.h>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// The table has no key, so the job changes its replica identity, and a change that is applied
// twice shows. Its index calls gate(), which waits for the advisory lock that the row names and,
// in a job, fails on a negative one.
void create_gated_table(Session& session) {
  session.execute(sql(R"(
      CREATE FUNCTION gate(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
      BEGIN
          IF current_setting('application_name') NOT LIKE 'cleave job %' THEN RETURN n; END IF;
          IF n < 0 THEN RAISE division_by_zero USING MESSAGE = 'the gate is broken'; END IF;
          PERFORM pg_advisory_xact_lock_shared(n);
          RETURN n;
      END $$;
      CREATE TABLE t (id int, gate int, filler text);
      CREATE INDEX ON t (gate(gate));
      INSERT INTO t SELECT g, 1, repeat('x', 200) FROM generate_series(1, 1000) g;
      CREATE TABLE expected AS TABLE t)"));
}

void write(Session& session, int gate) {
  for (const char* name : {"t", "expected"}) {
    const Identifier table{name};
    session.execute(sql("INSERT INTO {} VALUES (0, {}); UPDATE {} SET id = id + 1 WHERE id < 10",
                        table, gate, table));
  }
}

void expect_every_row(Session& session) {
  EXPECT_EQ(text_of(session, sql("(TABLE t EXCEPT ALL TABLE expected) UNION ALL "
                                 "(TABLE expected EXCEPT ALL TABLE t) LIMIT 5")),
            "");
}

void wait_at_gate(Session& session, int gate) {
  wait_until(session, sql("SELECT count(*) > 0 FROM pg_locks "
                          "WHERE locktype = 'advisory' AND objid = {} AND NOT granted",
                          gate));
}

// Starts the job and keeps it in the state for as long as `holder` stays connected.
JobId hold_in(const std::string& state, const Reshape& reshape, Session& session, Session& holder) {
  if (state == "starting") holder.execute(sql("BEGIN; UPDATE t SET id = id WHERE id = 500"));
  if (state == "copying") session.execute(sql("SET cleave.max_copy_rate = 1"));
  if (state == "indexing" || state == "catching_up") {
    holder.execute(sql("SELECT pg_advisory_lock(1), pg_advisory_lock(2)"));
  }
  const auto job = session.value<JobId>(reshape.call_with_manual_cutover());
  session.execute(sql("RESET cleave.max_copy_rate"));

  if (state == "starting") {
    wait_until(session,
               sql("SELECT blocked_by IS NOT NULL FROM cleave.jobs WHERE job_id = {}", job));
    return job;
  }
  if (state == "indexing" || state == "catching_up") wait_at_gate(session, 1);
  if (state == "catching_up") {
    write(session, 2);
    holder.execute(sql("SELECT pg_advisory_unlock(1)"));
    wait_at_gate(session, 2);
  }
  if (state == "cutting_over") {
    wait_for(session, job);
    holder.execute(sql("BEGIN; SELECT count(*) FROM t"));
    session.execute(sql("SELECT cleave.cutover({})", job));
  }
  wait_for_state(session, job, state);
  return job;
}

std::string name_of(const testing::TestParamInfo<std::string>& state) { return state.param; }

class Interruption : public DatabaseTest {
 protected:
  Interruption() { create_gated_table(db); }

  void expect_done(JobId job) {
    EXPECT_EQ(wait_for(db, job), "ready");
    write(db, 1);
    cut_over(db, job);
    expect_every_row(db);
    EXPECT_EQ(leftovers_in(db), "");
  }

  std::optional<pq::Connection> holder = database.connect();
};

class Cancelling : public Interruption, public testing::WithParamInterface<std::string> {
 protected:
  void cancel_in_state(const Reshape& reshape) {
    const std::string objects = objects_in(db);
    holder = database.connect();
    const JobId job = hold_in(GetParam(), reshape, db, *holder);
    write(db, 1);
    pq::Connection canceller = database.connect();
    canceller.send(sql("SELECT cleave.cancel({})", job));
    // Putting the replica identity back needs a lock that an open transaction withholds.
    wait_until(db, sql("SELECT state IN ('cleaning_up', 'cancelled') FROM cleave.jobs "
                       "WHERE job_id = {}",
                       job));
    if (GetParam() == "starting" || GetParam() == "cutting_over") holder.reset();
    canceller.finish();
    EXPECT_EQ(state_of(db, job), "cancelled");
    EXPECT_EQ(objects_in(db), objects);
    expect_every_row(db);
    holder.reset();
    db.execute(sql("UPDATE t SET gate = 1; UPDATE expected SET gate = 1"));
  }
};

TEST_P(Cancelling, LeavesTheTableAsItWas) {
  cancel_in_state(distribute("t", "id", 2));
  run(db, distribute("t", "id", 2));
  cancel_in_state(split_first_shard("t"));
  EXPECT_EQ(layout_of(db, "t"), "2/0 2/1");
}

INSTANTIATE_TEST_SUITE_P(, Cancelling,
                         testing::Values("starting", "copying", "indexing", "catching_up", "ready",
                                         "cutting_over"),
                         name_of);

TEST_F(Interruption, AJobThatIsCancelledAtOnceLeavesTheTableAsItWas) {
  const std::string objects = objects_in(db);
  const auto job = db.value<JobId>(distribute("t", "id", 2).call_with_manual_cutover());
  db.execute(sql("SELECT cleave.cancel({})", job));
  EXPECT_EQ(state_of(db, job), "cancelled");
  EXPECT_EQ(objects_in(db), objects);
}

TEST_F(Interruption, AJobThatFailsWhileIndexingRaisesItsErrorAndLeavesTheTableAsItWas) {
  write(db, -1);
  const std::string objects = objects_in(db);
  const Error error = error_of(db, distribute("t", "id", 2).call());
  EXPECT_EQ(error.state(), SqlState{"22012"});
  EXPECT_THAT(text_of(db, sql("SELECT state, error FROM cleave.jobs")),
              testing::MatchesRegex("failed\\|.*the gate is broken.*"));
  EXPECT_EQ(objects_in(db), objects);
  expect_every_row(db);
}

TEST_F(Interruption, AJobThatFailsWhileFollowingChangesLeavesTheTableAsItWas) {
  run(db, distribute("t", "id", 2));
  const std::string objects = objects_in(db);
  const JobId job = run_until_ready(db, change_shard_count("t", 3));
  write(db, -1);
  wait_for_state(db, job, "failed");
  EXPECT_THAT(error_of(db, sql("SELECT cleave.wait({})", job)).message(),
              HasSubstr("the gate is broken"));
  EXPECT_EQ(objects_in(db), objects);
  expect_every_row(db);
}

TEST_F(Interruption, ARolledBackTransactionBlockLeavesTheTableAsItWas) {
  const std::string objects = objects_in(db);
  db.execute(
      sql("BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2);"
          "DELETE FROM t; ROLLBACK"));
  EXPECT_EQ(objects_in(db), objects);
  EXPECT_EQ(layout_of(db, "t"), "");
  expect_every_row(db);
}

TEST_F(Interruption, AJobOutlivesTheConnectionThatWaitsForIt) {
  holder->execute(sql("SELECT pg_advisory_lock(1)"));
  pq::Connection caller = database.connect();
  caller.send(distribute("t", "id", 2).call());
  wait_at_gate(db, 1);
  db.execute(sql("SELECT pg_terminate_backend({}, 60000)", caller.backend()));
  write(db, 1);
  holder.reset();
  EXPECT_EQ(wait_for(db, db.value<JobId>(sql("SELECT job_id FROM cleave.jobs"))), "done");
  expect_every_row(db);
}

TEST_F(Interruption, AJobFinishesThoughItsWalSenderIsKilledInCatchUp) {
  const JobId job = hold_in("catching_up", distribute("t", "id", 2), db, *holder);
  for (int round = 0; round < 2; ++round) {
    write(db, 1);
    wait_until(db, sql("SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots "
                       "WHERE database = current_database()"));
    write(db, 1);
    holder.reset();
  }
  expect_done(job);
}

class LosingConnections : public Interruption, public testing::WithParamInterface<std::string> {};

TEST_P(LosingConnections, DoesNotStopAJob) {
  const JobId job = hold_in(GetParam(), distribute("t", "id", 2), db, *holder);
  write(db, 1);
  EXPECT_GT(
      db.value<int>(sql("SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity "
                        "WHERE datname = current_database() AND application_name = {} "
                        "AND backend_type IN ('client backend', 'walsender')",
                        Text{fmt::format("cleave job {}", job.value())})),
      0);
  holder.reset();
  expect_done(job);
}

INSTANTIATE_TEST_SUITE_P(, LosingConnections, testing::Values("indexing", "catching_up", "ready"),
                         name_of);

class Restarting : public testing::TestWithParam<std::string> {
 protected:
  ~Restarting() override {
    if (HasFailure()) std::cout << server.log();
  }

  void interrupt(const Reshape& reshape, void (Server::*stop)()) {
    pq::Connection holder = server.connect();
    const JobId job = hold_in(GetParam(), reshape, db, holder);
    write(db, 1);
    (server.*stop)();
    server.start();
    db = server.connect();
    write(db, 1);
    // Nobody calls cleave here: the job goes on by itself.
    if (GetParam() != "cutting_over") {
      wait_for_state(db, job, "ready");
      db.execute(sql("SELECT cleave.cutover({})", job));
    }
    wait_for_state(db, job, "done");
    expect_every_row(db);
    EXPECT_EQ(leftovers_in(db), "");
    db.execute(sql("UPDATE t SET gate = 1; UPDATE expected SET gate = 1"));
  }

  Server server;
  pq::Connection db = server.connect();
};

TEST_P(Restarting, DoesNotStopAJob) {
  db.execute(sql("CREATE EXTENSION cleave"));
  create_gated_table(db);
  interrupt(distribute("t", "id", 2), &Server::stop);
  interrupt(split_first_shard("t"), &Server::crash);
  EXPECT_EQ(layout_of(db, "t"), "2/1 4/0 4/2");

  // What a job has written survives recovery too.
  server.crash();
  server.start();
  db = server.connect();
  expect_every_row(db);
}

INSTANTIATE_TEST_SUITE_P(, Restarting,
                         testing::Values("indexing", "catching_up", "ready", "cutting_over"),
                         name_of);

}  // namespace
}  // namespace cleave::test
