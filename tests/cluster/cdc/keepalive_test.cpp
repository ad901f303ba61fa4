// An impatient subscriber stays connected while its decoder skips many rows.

#include "cluster/cdc/job_follower.h"

namespace cleave::test::cdc {
namespace {

constexpr int kSkippedRows = 1'500'000;

class CdcKeepalive : public DatabaseTest {
 protected:
  CdcKeepalive() {
    // The server spills a large transaction without calling the decoder, so keep each spill short.
    db.execute(sql("ALTER DATABASE {} SET logical_decoding_work_mem = '1MB'",
                   Identifier{database.name()}));
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE big (id int)"));
  }

  // cleave's own rows are skipped as the WAL is read, and the others when they commit.
  void expect_to_stay_connected() {
    subscriber.catch_up();
    const Sql sender =
        sql("SELECT active_pid FROM pg_replication_slots WHERE slot_name='follower'");
    const auto first_sender = db.value<ProcessId>(sender);

    db.execute(sql("INSERT INTO big SELECT generate_series(1, {})", kSkippedRows));
    db.execute(sql("SELECT create_distributed_table_concurrently('big', 'id', shard_count => 2)"));
    db.execute(sql("INSERT INTO t VALUES (1)"));

    subscriber.catch_up();
    EXPECT_EQ(db.value<ProcessId>(sender), first_sender);
  }

  Subscriber subscriber{database, {{"wal_receiver_timeout", "600ms"}}};
};

TEST_F(CdcKeepalive, ComesFromTheCdcDecoder) {
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE t"));
  subscriber.db().execute(sql("CREATE TABLE t (id int PRIMARY KEY)"));
  subscriber.subscribe("feed");
  expect_to_stay_connected();
  EXPECT_EQ(text_of(subscriber.db(), sql("TABLE t")), "1");
}

TEST_F(CdcKeepalive, ComesFromTheSplitDecoder) {
  db.execute(sql("INSERT INTO t VALUES (0)"));
  const JobId job = start_and_hold(db, sql("create_distributed_table_concurrently"),
                                   sql("'t', 'id', shard_count => 1"));
  const std::string shard = follow_job(subscriber, db, job, sql("id int PRIMARY KEY")).front();
  expect_to_stay_connected();
  EXPECT_EQ(text_of(subscriber.db(), sql("TABLE {}", Identifier{shard})), "1");
  subscriber.db().execute(sql("DROP SUBSCRIPTION follower"));
  db.execute(sql("SELECT cleave.cutover({})", job));
  db.execute(sql("SELECT cleave.wait({})", job));
}

}  // namespace
}  // namespace cleave::test::cdc
