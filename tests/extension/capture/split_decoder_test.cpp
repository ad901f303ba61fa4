// An ordinary subscription reads the split decoder, and builds the same shards as the driver.

#include "extension/capture/job_follower.h"
#include "support/write_load.h"

namespace cleave::test::cdc {
namespace {

class CdcSplitDecoder : public DatabaseTest {
 protected:
  CdcSplitDecoder() {
    create_orders(db, 0);
    db.execute(sql(R"(
        ALTER TABLE orders ADD gone int, ADD region text DEFAULT 'north';
        ALTER TABLE orders DROP gone;
        INSERT INTO orders (id) SELECT generate_series(-1000, -1))"));
  }

  void expect_subscriber_builds_the_shards_of(JobId job) {
    const std::vector<std::string> shards = follow_job(
        subscriber, db, job,
        sql("id bigint PRIMARY KEY, customer int, amount bigint, note text, region text"));
    EXPECT_EQ(shards.size(), 3);
    WriteLoad load(database.address(), {.rows = 0});
    load.wait_for_writes(1000);
    EXPECT_EQ(load.stop().failures, 0);
    // Some of these rows stay in their shard, and some move to another of the new ones.
    db.execute(sql("UPDATE orders SET id = id + 1000000, region = 'south' WHERE id > 100"));
    subscriber.catch_up();
    subscriber.db().execute(sql("DROP SUBSCRIPTION follower"));

    db.execute(sql("SELECT cleave.cutover({})", job));
    db.execute(sql("SELECT cleave.wait({})", job));
    for (const std::string& shard : shards) {
      // The negative ids are older than the subscription, which copied nothing.
      const std::string expected =
          text_of(db, sql("SELECT * FROM {} WHERE id >= 0 ORDER BY id", Identifier{shard}));
      EXPECT_NE(expected, "");
      EXPECT_EQ(text_of(subscriber.db(), sql("TABLE {} ORDER BY id", Identifier{shard})), expected);
    }
  }

  Subscriber subscriber{database};
};

TEST_F(CdcSplitDecoder, RoutesTheRowsOfATableWithADroppedColumn) {
  expect_subscriber_builds_the_shards_of(start_and_hold(
      db, sql("create_distributed_table_concurrently"), sql("'orders', 'id', shard_count => 3")));
}

TEST_F(CdcSplitDecoder, RoutesTheRowsOfOneShardAndNoOthers) {
  db.execute(sql("SELECT create_distributed_table('orders', 'id', shard_count => 2)"));
  const auto shard = db.value<ShardId>(sql("SELECT min(shard_id) FROM cleave.shards"));
  expect_subscriber_builds_the_shards_of(
      start_and_hold(db, sql("cleave.split_shard"), sql("{}, 3", shard)));
}

}  // namespace
}  // namespace cleave::test::cdc
