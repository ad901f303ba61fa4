// cleave's own work adds nothing to the stream of any node.

#include <gmock/gmock.h>

#include "extension/capture/cluster_slots.h"

namespace cleave::test::cdc {
namespace {

using CdcEcho = ClusterTest;

TEST_F(CdcEcho, ComesFromNoOperationAndNoReferenceCopy) {
  db.execute(sql(R"(
      CREATE TABLE t (id int PRIMARY KEY, v text);
      CREATE TABLE u (LIKE t); CREATE TABLE in_block (LIKE t); CREATE TABLE countries (LIKE t INCLUDING ALL);
      INSERT INTO t SELECT i, repeat(md5(i::text), i) FROM generate_series(1, 200) i;
      INSERT INTO u TABLE t; INSERT INTO in_block TABLE t; INSERT INTO countries TABLE t;
      CREATE PUBLICATION feed FOR ALL TABLES)"));
  std::vector<pq::Connection> nodes = connect_to_each(cluster, 2);
  // wal2json's first format has a message for every transaction that it hears of, even an empty
  // one.
  const ClusterSlot slots[] = {
      {nodes, pgoutput(sql("'proto_version', '2', 'streaming', 'on', 'messages', 'on'"))},
      {nodes, wal2json(sql("'format-version', '1'"))}};

  for (const char* operation : {
           "SELECT create_distributed_table_concurrently('t', 'id', shard_count => 2)",
           "SELECT create_distributed_table('u', 'id', colocate_with => 't')",
           "BEGIN; SELECT create_distributed_table('in_block', 'id', shard_count => 3); COMMIT",
           "SELECT create_reference_table('countries')",
           "SELECT cleave.split_shard(min(shard_id), 2, '{1,2}') FROM cleave.shards",
           R"(SELECT cleave.merge_shards(array_agg(shard_id), 2) FROM cleave.shards
              WHERE modulus = 4 AND table_name = 't'::regclass)",
           "SELECT cleave.move_shard(min(shard_id), 0) FROM cleave.shards",
           "SELECT cleave.drain_node(1)",
           "SELECT cleave.set_node_weight(1, 1)",
           "SELECT cleave.rebalance()",
           "SELECT alter_distributed_table('t', shard_count => 3, cascade_to_colocated => true)",
           "SELECT undistribute_table('t')",
           "BEGIN; SELECT undistribute_table('in_block'); COMMIT",
       }) {
    db.execute(Sql::verbatim(operation));
    for (const ClusterSlot& slot : slots) {
      EXPECT_THAT(slot.drain(take), testing::IsEmpty()) << operation << ", " << slot.plugin();
    }
  }

  db.execute(sql("UPDATE countries SET v = 'once' WHERE id = 1"));
  EXPECT_THAT(slots[0].drain(), testing::ElementsAre(testing::HasSubstr("once")));
  EXPECT_THAT(slots[1].drain(take), testing::ElementsAre(testing::HasSubstr("once")));
}

}  // namespace
}  // namespace cleave::test::cdc
