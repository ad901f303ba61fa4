// Impatient subscribers stay connected while their decoders skip many rows.

#include <thread>

#include "extension/capture/job_follower.h"

namespace cleave::test::cdc {
namespace {

constexpr int kCopiedRows = 3'000'000;
// cleave's own rows are skipped as the WAL is read, and these when they commit.
constexpr int kUnpublishedRows = 1'000'000;

using CdcKeepalive = DatabaseTest;

// One test for both decoders, because making the rows is most of its cost.
TEST_F(CdcKeepalive, ComesFromBothDecodersAndTheirSlotsLetGoOfTheSkippedWal) {
  // The server spills a large transaction without calling the decoder, so keep each spill short.
  db.execute(
      sql("ALTER DATABASE {} SET logical_decoding_work_mem = '1MB'", Identifier{database.name()}));
  db.execute(
      sql("CREATE TABLE big WITH (autovacuum_enabled = off) AS SELECT generate_series(1, {}) id",
          kCopiedRows - kUnpublishedRows));
  db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR TABLE t"));

  // An idle server sends nothing, and a subscriber with this timeout gives up before it asks.
  const std::jthread heartbeat([&](const std::stop_token& stop) {
    pq::Connection session = database.connect();
    for (; !stop.stop_requested(); std::this_thread::sleep_for(Milliseconds{200})) {
      session.execute(sql("SELECT pg_logical_emit_message(true, 'heartbeat', '')"));
    }
  });
  const Settings impatient{{"wal_receiver_timeout", "600ms"}};
  Subscriber of_table(database, impatient, "of_table");
  Subscriber of_job(database, impatient, "of_job");
  of_table.db().execute(sql("CREATE TABLE t (id int PRIMARY KEY)"));
  of_table.subscribe("feed");
  db.execute(sql("INSERT INTO t VALUES (0)"));
  const JobId job = start_and_hold(db, sql("create_distributed_table_concurrently"),
                                   sql("'t', 'id', shard_count => 1"));
  const std::string shard = follow_job(of_job, db, job, sql("id int PRIMARY KEY")).front();
  of_job.catch_up();
  const Sql senders =
      sql("SELECT active_pid FROM pg_replication_slots"
          " WHERE slot_name IN ('of_table', 'of_job') ORDER BY slot_name");
  const auto first_senders = db.values<int>(senders);

  db.execute(sql("INSERT INTO big SELECT generate_series(1, {})", kUnpublishedRows));
  const auto copy = db.value<JobId>(
      sql("SELECT create_distributed_table_concurrently('big', 'id', shard_count => 2)"));
  EXPECT_EQ(db.value<int>(sql("SELECT rows_copied FROM cleave.jobs WHERE job_id = {}", copy)),
            kCopiedRows);

  // Nothing is sent meanwhile, so only keepalives can have told the clients of these positions.
  const auto end = db.value<Lsn>(sql("SELECT pg_current_wal_lsn()"));
  const Sql slots = sql("pg_replication_slots WHERE database = current_database()");
  wait_until(db, sql("SELECT min(confirmed_flush_lsn) >= {} FROM {}", end, slots));
  wait_until("the slots need none of the skipped WAL", [&] {
    // A slot can restart only from a list of running transactions, which a checkpoint writes.
    db.execute(sql("CHECKPOINT"));
    return db.value<bool>(sql("SELECT min(restart_lsn) >= {} FROM {}", end, slots));
  });

  db.execute(sql("INSERT INTO t VALUES (1)"));
  of_table.catch_up();
  of_job.catch_up();
  EXPECT_EQ(db.values<int>(senders), first_senders);
  EXPECT_EQ(text_of(of_table.db(), sql("TABLE t ORDER BY id")), "0\n1");
  EXPECT_EQ(text_of(of_job.db(), sql("TABLE {}", Identifier{shard})), "1");
  of_job.db().execute(sql("DROP SUBSCRIPTION of_job"));
  db.execute(sql("SELECT cleave.cancel({})", job));
}

}  // namespace
}  // namespace cleave::test::cdc
