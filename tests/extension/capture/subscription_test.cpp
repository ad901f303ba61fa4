// Ordinary subscriptions on a stock server, under load.

#include "extension/capture/job_follower.h"
#include "support/write_load.h"

namespace cleave::test::cdc {
namespace {

constexpr std::int64_t kRows = 5000;

class CdcSubscription : public DatabaseTest {
 protected:
  CdcSubscription() {
    create_orders(db, kRows);
    create_orders(subscriber.db(), 0);
    db.execute(sql("ALTER TABLE orders ADD gone int; ALTER TABLE orders DROP gone"));
    // A column behind the dropped one, so that shards and table differ in their layout.
    const Sql add_column = sql("ALTER TABLE orders ADD region text DEFAULT 'north'");
    db.execute(add_column);
    subscriber.db().execute(sql("ALTER TABLE orders ADD region text"));
  }

  void distribute() {
    db.execute(sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count=>4)"));
  }

  void expect_subscriber_has(const Sql& rows) {
    subscriber.catch_up();
    const Sql digest = sql("SELECT count(*), md5(string_agg(r::text, '' ORDER BY id)) FROM ");
    EXPECT_EQ(text_of(subscriber.db(), sql("{} orders r", digest)),
              text_of(db, sql("{} ({}) r", digest, rows)));
  }

  Subscriber subscriber{database};
};

class CdcSubscriptionTo : public CdcSubscription, public testing::WithParamInterface<const char*> {
 protected:
  void publish() { db.execute(sql("CREATE PUBLICATION feed FOR {}", Sql::verbatim(GetParam()))); }
};

TEST_P(CdcSubscriptionTo, GoesOnUndisturbedThroughEveryReshape) {
  publish();
  subscriber.subscribe("feed");
  subscriber.count_changes_of("orders");
  const Sql sender = sql("SELECT active_pid FROM pg_replication_slots WHERE slot_name='follower'");
  const std::string first_sender = text_of(db, sender);

  WriteLoad load(database.address(), {.rows = kRows});
  for (const char* reshape : {
           "SELECT create_distributed_table_concurrently('orders', 'id', shard_count => 2)",
           "SELECT cleave.split_shard(min(shard_id)) FROM cleave.shards",
           "SELECT cleave.merge_shards(array_agg(shard_id)) FROM cleave.shards WHERE modulus = 4",
           "SELECT alter_distributed_table('orders', shard_count => 5)",
           "SELECT undistribute_table('orders')",
       }) {
    load.wait_for_writes(100);
    db.execute(Sql::verbatim(reshape));
    subscriber.db().execute(sql("ALTER SUBSCRIPTION follower REFRESH PUBLICATION"));
    EXPECT_EQ(subscriber.tables(), "orders|r") << reshape;
  }
  load.wait_for_writes(100);
  const LoadReport written = load.stop();

  EXPECT_EQ(written.failures, 0) << written.first_failure;
  expect_subscriber_has(sql("TABLE orders"));
  EXPECT_EQ(load.wrong_rows(subscriber.db()), 0);
  EXPECT_EQ(subscriber.received("INSERT"), written.inserts);
  EXPECT_EQ(subscriber.received("UPDATE"), written.updates);
  EXPECT_EQ(subscriber.received("DELETE"), written.deletes);
  EXPECT_EQ(text_of(db, sender), first_sender);
}

TEST_P(CdcSubscriptionTo, CopiesTheWholeDistributedTableWhileWritesGoOn) {
  distribute();
  publish();
  WriteLoad load(database.address(), {.rows = kRows});
  load.wait_for_writes(100);
  subscriber.subscribe("feed");
  subscriber.db().execute(sql("ALTER SUBSCRIPTION follower REFRESH PUBLICATION"));
  load.wait_for_writes(300);

  EXPECT_EQ(load.stop().failures, 0);
  expect_subscriber_has(sql("TABLE orders"));
  EXPECT_EQ(load.wrong_rows(subscriber.db()), 0);
  EXPECT_EQ(subscriber.tables(), "orders|r");
}

TEST_P(CdcSubscriptionTo, CanBeginInTheMiddleOfAJob) {
  WriteLoad load(database.address(), {.rows = kRows});
  const JobId job =
      start_and_hold(db, sql("create_distributed_table_concurrently"), sql("'orders', 'id'"));
  publish();
  subscriber.subscribe("feed");
  db.execute(sql("SELECT cleave.cutover({})", job));
  db.execute(sql("SELECT cleave.wait({})", job));
  load.wait_for_writes(100);

  EXPECT_EQ(load.stop().failures, 0);
  expect_subscriber_has(sql("TABLE orders"));
  EXPECT_EQ(subscriber.tables(), "orders|r");
}

INSTANTIATE_TEST_SUITE_P(Cdc, CdcSubscriptionTo,
                         testing::Values("TABLE orders", "TABLES IN SCHEMA public", "ALL TABLES"));

TEST_F(CdcSubscription, GetsOnlyTheFilteredRowsAndColumnsInItsCopyAndAfter) {
  distribute();
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE orders (id, amount, region) WHERE (id%3 = 0)"));
  WriteLoad load(database.address(), {.rows = kRows});
  subscriber.subscribe("feed");
  load.wait_for_writes(300);
  EXPECT_EQ(load.stop().failures, 0);
  expect_subscriber_has(sql("SELECT id, NULL, amount, NULL n, region FROM orders WHERE id%3 = 0"));
}

TEST_F(CdcSubscription, FollowsRowsThatMoveBetweenShards) {
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE orders"));
  subscriber.subscribe("feed");
  distribute();
  db.execute(sql("UPDATE orders SET id = -id WHERE id < 100"));
  expect_subscriber_has(sql("TABLE orders"));
}

TEST_F(CdcSubscription, MissesNothingWhileTheTablesCatalogRowsKeepChanging) {
  distribute();
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE orders"));
  subscriber.subscribe("feed");
  WriteLoad load(database.address(), {.rows = kRows, .writes_per_second = 4000});
  for (int round = 0; round < 300; ++round) {
    db.execute(sql("GRANT SELECT ON orders TO PUBLIC; REVOKE SELECT ON orders FROM PUBLIC"));
    db.execute(sql("CREATE TEMP TABLE churn (v text PRIMARY KEY); DROP TABLE churn"));
  }
  EXPECT_EQ(load.stop().failures, 0);
  expect_subscriber_has(sql("TABLE orders"));
}

TEST_F(CdcSubscription, GetsStreamedAndPreparedTransactions) {
  db.execute(
      sql("ALTER DATABASE {} SET logical_decoding_work_mem = '64kB'", Identifier{database.name()}));
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE orders"));
  distribute();
  subscriber.subscribe("feed", sql("streaming, two_phase, binary"));
  wait_until(subscriber.db(), sql("SELECT subtwophasestate = 'e' FROM pg_subscription"));

  db.execute(sql(R"(
      BEGIN; UPDATE orders SET amount = 1;
      SAVEPOINT s; DELETE FROM orders; ROLLBACK TO s; COMMIT)"));
  expect_subscriber_has(sql("TABLE orders"));
  db.execute(sql(R"(
      BEGIN; TRUNCATE orders; INSERT INTO orders (id) SELECT generate_series(1, 3000); COMMIT;
      BEGIN; UPDATE orders SET amount = 2; PREPARE TRANSACTION 'large')"));
  wait_until(subscriber.db(), sql("SELECT count(*) = 1 FROM pg_prepared_xacts"));
  db.execute(sql("COMMIT PREPARED 'large'"));
  expect_subscriber_has(sql("TABLE orders"));
  wait_until(db, sql("SELECT stream_txns >= 3 FROM pg_stat_replication_slots"
                     " WHERE slot_name = 'follower'"));
}

}  // namespace
}  // namespace cleave::test::cdc
