// Running jobs that are paused, tuned, starved or verified.

#include <gmock/gmock.h>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

constexpr std::int64_t kRows = 20'000;

// The parameter is the number of workers, which hold the table from the start.
class Steering : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  explicit Steering(std::optional<ServerOptions> own = {})
      : ClusterTest({.workers = GetParam(), .own_servers = std::move(own)}) {
    create_orders(db, kRows);
    run(db, distribute("orders", "id", 2));
  }

  JobId start_slowly() {
    db.execute(sql("SET cleave.max_copy_rate = '100kB'"));
    const auto job = db.value<JobId>(reshape.call_with_manual_cutover());
    db.execute(sql("RESET cleave.max_copy_rate"));
    until(job, sql("rows_copied > 0"));
    return job;
  }

  void until(JobId job, const Sql& condition) {
    wait_until(db, sql("SELECT {} FROM cleave.jobs WHERE job_id = {}", condition, job));
  }

  void configure(const Sql& setting, int node = 0) {
    pq::Connection admin = worker(node);
    admin.execute(sql("ALTER SYSTEM SET {}", setting));
    admin.execute(sql("SELECT pg_reload_conf()"));
  }

  void expect_every_row(WriteLoad& load) {
    EXPECT_EQ(load.stop().first_failure, "");
    EXPECT_EQ(load.wrong_rows(db), 0);
    EXPECT_EQ(leftovers_in(db), "");
  }

  // Runs on the node that has the new shard, with its name for %1$s.
  void tamper(int remainder, const char* statement) {
    const Row shard = db.row(
        sql("SELECT node_id, format({}, shard_name) FROM cleave.new_shards WHERE remainder = {}",
            Text{statement}, remainder));
    worker(shard.get<int>(0)).execute(Sql::verbatim(shard.get<std::string>(1)));
  }

  const Reshape reshape = change_shard_count("orders", 3);
};

TEST_P(Steering, APausedJobKeepsItsChunksAndResumesWithTheSessionsSettings) {
  WriteLoad load(database.address(), {.rows = kRows, .writes_per_second = 200});
  const JobId job = start_slowly();
  const Sql shards = sql("SELECT shard_name::regclass::oid FROM cleave.new_shards ORDER BY 1");
  const std::string first_shards = text_of(db, shards);
  EXPECT_EQ(text_of(db, sql("SELECT cleave.pause({})", job)), "copying");
  EXPECT_EQ(
      text_of(db,
              sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                  " AND application_name LIKE 'cleave job %' AND backend_type <> 'cleave job'")),
      "0");
  EXPECT_THAT(error_of(db, sql("SELECT cleave.cutover({})", job)).hint(),
              HasSubstr("cleave.resume"));
  load.wait_for_writes(100);
  db.execute(sql("VACUUM orders"));
  for (int node = 1; node <= GetParam(); ++node) worker(node).execute(sql("VACUUM"));

  db.execute(sql("SET cleave.max_copy_rate = '2MB'; SET cleave.copy_fault_probability = 0.5"));
  db.execute(sql("SELECT cleave.resume({})", job));
  EXPECT_EQ(wait_for(db, job), "ready");
  EXPECT_EQ(text_of(db, shards), first_shards);
  EXPECT_EQ(text_of(db, sql("SELECT cleave.pause({})", job)), "ready");
  load.wait_for_writes(50);
  db.execute(sql("SELECT cleave.resume({})", job));
  EXPECT_EQ(text_of(db, sql("SELECT * FROM cleave.verify({})", job)), "");
  cut_over(db, job);
  expect_every_row(load);
}

TEST_P(Steering, APausedJobStartsOverAfterATruncateAndCanBeCancelled) {
  const JobId job = start_slowly();
  db.execute(sql("SELECT cleave.pause({})", job));
  db.execute(sql("UPDATE orders SET amount = 1"));
  db.execute(sql("TRUNCATE orders; INSERT INTO orders VALUES (1, 1, 1, '')"));
  db.execute(sql("SELECT cleave.resume({})", job));
  EXPECT_EQ(wait_for(db, job), "ready");
  EXPECT_EQ(text_of(db, sql("SELECT rows_copied FROM cleave.jobs WHERE job_id = {}", job)), "1");
  EXPECT_EQ(text_of(db, sql("SELECT cleave.pause({}), cleave.cancel({})", job, job)),
            "ready|cancelled");
  EXPECT_EQ(leftovers_in(db), "");
}

TEST_P(Steering, ChunksThatAlwaysFailFailTheJob) {
  db.execute(sql("DELETE FROM orders WHERE id > 10; SET cleave.copy_fault_probability = 1"));
  EXPECT_THAT(error_of(db, reshape.call()).hint(), HasSubstr("copy_fault_probability"));
  EXPECT_EQ(layout_of(db, "orders"), "2/0 2/1");
  EXPECT_EQ(leftovers_in(db), "");
}

TEST_P(Steering, VerificationFindsNothingWhileWritesGoOn) {
  WriteLoad load(database.address(), {.rows = kRows});
  db.execute(sql("SET cleave.verify_before_cutover = on"));
  const JobId job = run_until_ready(db, reshape);
  for (int round = 0; round < 3; ++round) {
    load.wait_for_writes(50);
    EXPECT_EQ(text_of(db, sql("SELECT * FROM cleave.verify({})", job)), "");
  }
  cut_over(db, job);
  expect_every_row(load);
}

TEST_P(Steering, VerificationNamesDamagedKeysAndTheyStopTheCutover) {
  const JobId job = run_until_ready(db, reshape);
  const auto ids =
      db.values<int>(sql("SELECT id FROM orders WHERE satisfies_hash_partition('orders'::regclass, "
                         "3, 0, id) ORDER BY 1 LIMIT 3"));
  tamper(0, fmt::format(
                "DELETE FROM %1$s WHERE id IN ({}, {}); UPDATE %1$s SET note = 'x' WHERE id = {};"
                " INSERT INTO %1$s VALUES (-1, 0, 0, '')",
                ids[0], ids[2], ids[1])
                .c_str());
  tamper(1, fmt::format("INSERT INTO %s VALUES ({}, 0, 0, '')", ids[2]).c_str());
  EXPECT_THAT(db.values<std::string>(sql(
                  "SELECT concat_ws(' ', table_name, key, problem) FROM cleave.verify({})", job)),
              testing::UnorderedElementsAre(fmt::format("orders (id)=({}) missing", ids[0]),
                                            fmt::format("orders (id)=({}) different", ids[1]),
                                            fmt::format("orders (id)=({}) misplaced", ids[2]),
                                            "orders (id)=(-1) extra"));
  EXPECT_EQ(error_of(db, sql("SELECT cleave.cutover({})", job)).state(), sqlstate::kDataCorrupted);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM cleave.verify({})", job)), "4");
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM orders")), kRows);
}

TEST_P(Steering, TheSettingFindsOneTwinTooManyInATableWithNoKey) {
  db.execute(
      sql("CREATE TABLE twins AS SELECT 1 AS id, null::text AS v FROM generate_series(1, 3)"));
  db.execute(sql("SET cleave.verify_before_cutover = on"));
  const JobId job = run_until_ready(db, distribute("twins", "id", 1));
  tamper(0, "INSERT INTO %s VALUES (1)");
  EXPECT_THAT(error_of(db, sql("SELECT cleave.cutover({})", job)).detail(),
              HasSubstr("(id, v)=(1, null) is extra"));
  EXPECT_EQ(layout_of(db, "twins"), "");
}

class SteeringOnOwnServers : public Steering {
 protected:
  SteeringOnOwnServers()
      : Steering(ServerOptions{
            .settings = {{"max_slot_wal_keep_size", "0"}, {"wal_keep_size", "48MB"}}}) {}
};

TEST_P(SteeringOnOwnServers, ACopyKeepsItsChunksThroughCrashesAndFollowsTheConfiguration) {
  const JobId job = start_slowly();
  db.execute(sql("CHECKPOINT"));
  const Sql first_chunk = sql("SELECT min(xmin::text::bigint) FROM cleave_internal.job_chunk");
  const std::string before = text_of(db, first_chunk);
  db.execute(sql("UPDATE orders SET amount = -1"));
  for (int node = 0; node <= GetParam(); ++node) {
    cluster.node(node).server().crash();
    cluster.node(node).server().start();
    worker(node).execute(sql("VACUUM"));
  }
  db = cluster.connect();
  until(job, sql("blocked_by IS NULL"));
  configure(sql("cleave.max_copy_rate = '1GB'"));
  EXPECT_EQ(wait_for(db, job), "ready");
  EXPECT_EQ(text_of(db, first_chunk), before);
  EXPECT_EQ(text_of(db, sql("SELECT count(xmin) FROM pg_replication_slots")), "0");
  cut_over(db, job);
  EXPECT_EQ(db.value<int>(sql("SELECT -sum(amount) FROM orders")), kRows);
}

TEST_P(SteeringOnOwnServers, ALostSlotMakesTheJobStartOverAndAFullDiskFailsIt) {
  const JobId job = run_until_ready(db, reshape);
  db.execute(sql("SELECT cleave.pause({})", job));
  db.execute(sql("UPDATE orders SET amount = -1"));
  pq::Connection source = worker(GetParam());
  wait_until("the slot is lost", [&] {
    source.execute(sql("SELECT txid_current(), pg_switch_wal(); CHECKPOINT"));
    return source.value<bool>(sql("SELECT wal_status = 'lost' FROM pg_replication_slots"));
  });
  db.execute(sql("SELECT cleave.resume({})", job));
  EXPECT_EQ(text_of(db, sql("SELECT * FROM cleave.verify({})", job)), "");
  EXPECT_THAT(database.log(), HasSubstr("will start over after: the job's replication slot"));

  configure(sql("cleave.min_free_space = '1000TB'"));
  wait_for_state(db, job, "failed");
  EXPECT_THAT(error_of(db, sql("SELECT cleave.wait({})", job)).message(), HasSubstr("disk space"));
  EXPECT_EQ(db.value<int>(sql("SELECT -sum(amount) FROM orders")), kRows);
  EXPECT_EQ(leftovers_in(db), "");
}

using SteeringWithWorkers = SteeringOnOwnServers;

TEST_P(SteeringWithWorkers, ANodeThatStaysDownFailsTheJobAndCanBeRemoved) {
  db.execute(sql("SELECT cleave.drain_node(2)"));
  const JobId job = run_until_ready(db, move_first_shard("orders", 2));
  cluster.node(2).server().stop();
  until(job, sql("blocked_by LIKE 'a retry after: %' AND retries > 1"));
  configure(sql("cleave.retry_timeout = 0"));
  until(job, sql("state = 'cleaning_up' AND error LIKE 'connection to server%'"));
  pq::Connection source = worker(1);
  wait_until(source, sql("SELECT count(*) = 0 FROM pg_replication_slots"));
  db.execute(sql("SELECT cleave.remove_node(2)"));
  wait_for_state(db, job, "failed");
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM orders")), kRows);
}

using SteeringLocally = Steering;

TEST_P(SteeringLocally, AJobSaysWhenWritesOutrunIt) {
  db.execute(sql(R"(
      CREATE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
          IF current_setting('application_name') LIKE 'cleave job %' THEN PERFORM pg_sleep(0.1); END IF;
          RETURN n;
      END $$;
      CREATE TABLE t (id serial); CREATE INDEX ON t (slow(id)))"));
  const JobId job = run_until_ready(db, distribute("t", "id", 1));
  wait_until("the job says so", [&] {
    db.execute(sql("INSERT INTO t DEFAULT VALUES"));
    return db.value<bool>(
        sql("SELECT (blocked_by LIKE 'writes that outrun catch-up%' AND lag_bytes > 0) IS TRUE"
            " FROM cleave.jobs WHERE job_id = {}",
            job));
  });
  db.execute(sql("SELECT cleave.cancel({})", job));
}

INSTANTIATE_TEST_SUITE_P(, Steering, testing::Values(0, 2));
INSTANTIATE_TEST_SUITE_P(, SteeringOnOwnServers, testing::Values(0, 1));
INSTANTIATE_TEST_SUITE_P(, SteeringWithWorkers, testing::Values(2));
INSTANTIATE_TEST_SUITE_P(, SteeringLocally, testing::Values(0));

}  // namespace
}  // namespace cleave::test
