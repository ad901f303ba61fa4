// The cutover among the application's transactions.

#include <gmock/gmock.h>
#include <libpq-fe.h>

#include <deque>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

constexpr const char* kJobWaitsForALock =
    "EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() "
    "AND application_name LIKE 'cleave job %' AND wait_event = 'relation')";

class Cutover : public DatabaseTest {
 protected:
  Cutover() {
    db.execute(
        sql("CREATE TABLE t (id int PRIMARY KEY, n int);"
            "INSERT INTO t SELECT g, 0 FROM generate_series(1, 100) g"));
  }

  // On its own connection, because the call lasts as long as the cutover waits for a lock.
  void request_cutover(JobId job) { requester.send(sql("SELECT cleave.cutover({})", job)); }

  // A cutover needs few locks on the other end of a foreign key, so it may simply be done.
  void wait_until_held_up(JobId job) {
    wait_until(db, sql("SELECT state = 'done' OR blocked_by IS NOT NULL OR {} FROM cleave.jobs "
                       "WHERE job_id = {}",
                       Sql::verbatim(kJobWaitsForALock), job));
  }

  void expect_done(JobId job) {
    requester.finish();
    EXPECT_EQ(wait_for(db, job), "done");
  }

  // The application holds one table when the cutover starts, and then asks for another.
  void cross(const Reshape& reshape, const Sql& first, const Sql& second) {
    SCOPED_TRACE(first.text() + "; " + second.text());
    // Only the application looks for deadlocks, so it would be the one to lose. It looks sooner
    // than the longest lock timeout here, and later than a busy machine delays the job.
    db.execute(
        sql("ALTER DATABASE {} SET deadlock_timeout = '10min'", Identifier{database.name()}));
    db.execute(sql("SET deadlock_timeout = '10min'"));
    const JobId job = run_until_ready(db, reshape);
    application.execute(sql("BEGIN; SET LOCAL deadlock_timeout = '3s'; {}", first));
    request_cutover(job);
    wait_until_held_up(job);
    EXPECT_NO_THROW(application.execute(second));
    application.execute(sql("COMMIT"));
    expect_done(job);
  }

  void cross_foreign_keys() {
    db.execute(
        sql("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (0);"
            "ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES parent;"
            "CREATE TABLE child (id int REFERENCES t)"));
    const Sql write = sql("UPDATE t SET n = 0 WHERE id = 1");
    cross(distribute("t", "id", 2), sql("INSERT INTO parent VALUES (1)"), write);
    cross(split_first_shard("t"), sql("DELETE FROM child"), write);
    cross(change_shard_count("t", 2), write, sql("INSERT INTO child VALUES (1)"));
    cross(undistribute("t"), write, sql("INSERT INTO parent VALUES (2)"));
  }

  pq::Connection application = database.connect();
  pq::Connection requester = database.connect();
};

TEST_F(Cutover, AnIdleTransactionDelaysItButNotOtherWritersAndIsNamed) {
  const JobId job = run_until_ready(db, distribute("t", "id", 2));
  application.execute(sql("BEGIN; UPDATE t SET n = 1 WHERE id = 1"));
  db.execute(sql("SELECT cleave.cutover({})", job));
  wait_until(db, sql("SELECT blocked_by IS NOT NULL FROM cleave.jobs WHERE job_id = {}", job));
  EXPECT_THAT(text_of(db, sql("SELECT blocked_by FROM cleave.jobs")),
              HasSubstr(std::to_string(application.backend().value())));

  // A writer that had to wait for any lock at all would fail.
  db.execute(sql("SET lock_timeout = 1"));
  for (int id = 2; id <= 100; ++id) db.execute(sql("UPDATE t SET n = 1 WHERE id = {}", id));
  db.execute(sql("RESET lock_timeout"));
  EXPECT_EQ(layout_of(db, "t"), "");

  application.execute(sql("COMMIT"));
  EXPECT_EQ(wait_for(db, job), "done");
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(n) FROM t")), "100|100");
  EXPECT_EQ(text_of(db, sql("SELECT blocked_by, pause_ms > 0 FROM cleave.jobs")), "NULL|t");
}

TEST_F(Cutover, APreparedTransactionDelaysItAndItsRowsArrive) {
  const JobId job = run_until_ready(db, distribute("t", "id", 2));
  application.execute(sql("BEGIN; UPDATE t SET n = 1; PREPARE TRANSACTION 'undecided'"));
  request_cutover(job);
  wait_until(db, sql("SELECT blocked_by IS NOT NULL FROM cleave.jobs WHERE job_id = {}", job));
  application.execute(sql("COMMIT PREPARED 'undecided'"));
  expect_done(job);
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(n) FROM t")), "100|100");
}

TEST_F(Cutover, TakesTheRowsOfAnAsynchronousCommitThatIsNotFlushedYet) {
  const JobId job = run_until_ready(db, distribute("t", "id", 2));
  application.execute(sql("SET synchronous_commit = off; BEGIN; UPDATE t SET n = 1"));
  request_cutover(job);
  wait_until_held_up(job);
  application.execute(sql("COMMIT"));
  expect_done(job);
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(n) FROM t")), "100|100");
}

TEST_F(Cutover, NeverWinsADeadlockOverForeignKeys) { cross_foreign_keys(); }

TEST_F(Cutover, NeverWinsADeadlockEvenWithALongLockTimeout) {
  db.execute(sql("SET cleave.cutover_lock_timeout = '5s'"));
  cross_foreign_keys();
}

TEST_F(Cutover, NeverWinsADeadlockOverColocatedTables) {
  db.execute(sql("CREATE TABLE u (id int PRIMARY KEY)"));
  run(db, distribute("t", "id", 1));
  run(db, distribute_with("u", "id", "t"));
  cross(split_first_shard("t"), sql("INSERT INTO u VALUES (1)"), sql("UPDATE t SET n = n + 1"));
  cross(merge_all_shards("t"), sql("UPDATE t SET n = n + 1"), sql("INSERT INTO u VALUES (2)"));
  EXPECT_EQ(text_of(db, sql("SELECT sum(n), (SELECT count(*) FROM u) FROM t")), "200|2");
}

// Queues one statement of each kind behind the cutover.
class Waiters : public Cutover {
 protected:
  void queue_behind(const Reshape& reshape) {
    SCOPED_TRACE(reshape.call().text());
    std::deque<pq::Connection> waiters;
    const auto connect = [&]() -> pq::Connection& {
      return waiters.emplace_back(database.address());
    };
    pq::Connection& reader = connect();
    pq::Connection& updater = connect();
    pq::Connection& executor = connect();
    pq::Connection& prepared = connect();
    pq::Connection& copy_in = connect();
    pq::Connection& copy_out = connect();
    pq::Connection& caller = connect();
    pq::Connection& creator = connect();
    executor.execute(
        sql("SET plan_cache_mode = force_generic_plan;"
            "PREPARE bump (int) AS UPDATE t SET n = n + 1 WHERE id = $1 RETURNING id;"
            "EXECUTE bump (0)"));
    PQclear(PQprepare(prepared.native(), "count", "SELECT count(*) FROM t WHERE id <= 100", 0,
                      nullptr));
    PQclear(PQexecPrepared(prepared.native(), "count", 0, nullptr, nullptr, nullptr, 0));

    const JobId job = run_until_ready(db, reshape);
    application.execute(sql("BEGIN; UPDATE t SET n = n + 1 WHERE id = 1"));
    request_cutover(job);
    wait_until(db, sql("SELECT {}", Sql::verbatim(kJobWaitsForALock)));

    reader.send(sql("SELECT count(*) FROM t WHERE id <= 100"));
    updater.send(sql("UPDATE t SET n = n + 1 WHERE id = 2 RETURNING id"));
    executor.send(sql("EXECUTE bump (3)"));
    PQsendQueryPrepared(prepared.native(), "count", 0, nullptr, nullptr, nullptr, 0);
    copy_in.send(
        sql("COPY t FROM PROGRAM {} (FORMAT csv)", Text{fmt::format("echo {},0", ++last_id)}));
    copy_out.send(sql("COPY (SELECT id FROM t WHERE id <= 100) TO PROGRAM 'test $(wc -l) = 100'"));
    caller.send(sql("DO 'BEGIN UPDATE t SET n = n + 1 WHERE id = 4; END'"));
    creator.send(sql("CREATE TEMP TABLE kept AS SELECT id FROM t WHERE id <= 100"));
    for (const pq::Connection& waiter : waiters) wait_until_blocked(db, waiter.backend());
    application.execute(sql("COMMIT"));

    const auto result_of = [](pq::Connection& waiter) {
      try {
        return text_of(waiter.finish());
      } catch (const Error& error) {
        return error.message();
      }
    };
    EXPECT_EQ(result_of(reader), "100");
    EXPECT_EQ(result_of(updater), "2");
    EXPECT_EQ(result_of(executor), "3");
    EXPECT_EQ(result_of(prepared), "100");
    EXPECT_EQ(result_of(copy_in), "");
    EXPECT_EQ(result_of(copy_out), "");
    EXPECT_EQ(result_of(caller), "");
    EXPECT_EQ(result_of(creator), "");
    EXPECT_EQ(text_of(creator, sql("SELECT count(*) FROM kept")), "100");
    expect_done(job);
  }

  int last_id = 100;
};

TEST_F(Waiters, StatementsThatWaitedForTheCutoverSucceed) {
  // So that the cutover stays in the queue while the test lines the statements up.
  db.execute(sql("ALTER DATABASE {} SET deadlock_timeout = '10min'", Identifier{database.name()}));
  db.execute(sql("SET deadlock_timeout = '10min'; SET cleave.cutover_lock_timeout = '1min'"));
  queue_behind(distribute("t", "id", 2));
  queue_behind(split_first_shard("t"));
  queue_behind(undistribute("t"));
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(n) FROM t")), "103|12");
}

}  // namespace
}  // namespace cleave::test
