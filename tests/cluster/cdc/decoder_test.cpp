// A distributed table's changes against those of a plain table that gets the same statements.

#include <gmock/gmock.h>

#include "cluster/cdc/slot.h"
#include "support/database.h"

namespace cleave::test::cdc {
namespace {

class CdcDecoder : public DatabaseTest, public testing::WithParamInterface<Plugin> {
 protected:
  void on_both(std::initializer_list<const char*> statements) {
    for (const char* statement : statements) {
      db.execute(Sql::verbatim(statement));
      plain.execute(Sql::verbatim(statement));
    }
  }

  // The slots are older than the distribution, so they would show whatever it leaked.
  void publish_and_distribute(const char* publication = "CREATE PUBLICATION feed FOR ALL TABLES") {
    on_both({publication});
    slot = create_slot(db, GetParam());
    plain_slot = create_slot(plain, GetParam());
    db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 3)"));
  }

  void expect_same_changes() {
    const Messages expected = changes_in(plain, plain_slot, GetParam());
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(changes_in(db, slot, GetParam()), expected);
  }

  void write_rows() {
    on_both({"INSERT INTO t (id, v) SELECT i, 'new' FROM generate_series(11, 20) i",
             "UPDATE t SET v = 'changed' WHERE id = 1", "UPDATE t SET v = NULL WHERE id = 12",
             "DELETE FROM t WHERE id = 2",
             "INSERT INTO t (id, v) VALUES (3, '') ON CONFLICT (id) DO UPDATE SET v = 'upsert'"});
  }

  void create_table() {
    on_both({"CREATE TABLE t (gone bigint, id int PRIMARY KEY, lost text, v text, n int DEFAULT 7)",
             "INSERT INTO t SELECT i, i, 'lost', 'old' FROM generate_series(1, 10) i",
             "ALTER TABLE t DROP gone, DROP lost"});
  }

  Database plain_database;
  pq::Connection plain = plain_database.connect();
  std::string slot;
  std::string plain_slot;
};

TEST_P(CdcDecoder, ShowsShardsUnderTheTablesNameAndColumns) {
  create_table();
  publish_and_distribute();
  write_rows();
  expect_same_changes();
}

TEST_P(CdcDecoder, FollowsColumnsAndNamesThatChangeLater) {
  create_table();
  publish_and_distribute();
  on_both({"ALTER TABLE t ADD late text DEFAULT 'filled'", "ALTER TABLE t DROP n"});
  write_rows();
  on_both({"ALTER TABLE t RENAME v TO w", "UPDATE t SET w = 'renamed' WHERE id = 4"});
  expect_same_changes();
}

TEST_P(CdcDecoder, ShowsWholeOldRowsUnderAFullIdentity) {
  create_table();
  on_both({"ALTER TABLE t REPLICA IDENTITY FULL"});
  publish_and_distribute();
  on_both({"ALTER TABLE t ADD late text DEFAULT 'filled'"});
  write_rows();
  expect_same_changes();
}

TEST_P(CdcDecoder, ShowsTheOldKeyOfAnIdentityIndex) {
  create_table();
  on_both({"ALTER TABLE t ALTER n SET NOT NULL", "CREATE UNIQUE INDEX identity ON t (n, id)",
           "ALTER TABLE t REPLICA IDENTITY USING INDEX identity"});
  publish_and_distribute();
  write_rows();
  on_both({"UPDATE t SET n = 8 WHERE id = 5"});
  expect_same_changes();
}

TEST_P(CdcDecoder, FollowsAnIdentityThatIsSetAfterDistribution) {
  create_table();
  publish_and_distribute();
  on_both({"ALTER TABLE t REPLICA IDENTITY FULL"});
  write_rows();
  db.execute(sql("SELECT undistribute_table('t')"));
  on_both({"UPDATE t SET v = 'plain again' WHERE id = 4"});
  expect_same_changes();
}

TEST_P(CdcDecoder, SendsAToastedValueOnlyWhenItIsWritten) {
  create_table();
  publish_and_distribute();
  on_both({"INSERT INTO t SELECT 0, string_agg(md5(i::text), '') FROM generate_series(1, 400) i",
           "UPDATE t SET n = 8 WHERE id = 0"});
  expect_same_changes();
}

TEST_P(CdcDecoder, SendsATruncateOnce) {
  create_table();
  on_both({"CREATE TABLE other (id int)"});
  publish_and_distribute();
  on_both({"TRUNCATE t", "INSERT INTO t (id) VALUES (1)", "TRUNCATE other, t RESTART IDENTITY"});
  expect_same_changes();
}

TEST_P(CdcDecoder, AppliesTheTablesRowFilterAndColumnList) {
  create_table();
  publish_and_distribute("CREATE PUBLICATION feed FOR TABLE t (id, v) WHERE (id % 2 = 1)");
  write_rows();
  expect_same_changes();
}

class CdcDecoderOfPartitions : public CdcDecoder {
 protected:
  CdcDecoderOfPartitions() {
    on_both({"CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
             "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (15)",
             "CREATE TABLE high (v text, id int NOT NULL)",
             "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (15) TO (99)",
             "INSERT INTO t SELECT i, 'old' FROM generate_series(1, 10) i"});
  }
};

TEST_P(CdcDecoderOfPartitions, ShowsShardsUnderTheirPartitionsName) {
  publish_and_distribute("CREATE PUBLICATION feed FOR TABLE t");
  write_rows();
  on_both({"TRUNCATE high", "TRUNCATE t"});
  expect_same_changes();
}

TEST_P(CdcDecoderOfPartitions, ShowsShardsUnderTheRootsNameOnRequest) {
  publish_and_distribute("CREATE PUBLICATION feed FOR TABLE t WITH (publish_via_partition_root)");
  write_rows();
  on_both({"TRUNCATE high", "TRUNCATE t"});
  expect_same_changes();
}

TEST_P(CdcDecoder, StillMapsChangesAfterTheTableAndTheExtensionAreDropped) {
  create_table();
  publish_and_distribute();
  write_rows();
  on_both({"DROP TABLE t"});
  expect_same_changes();
  db.execute(sql("DROP EXTENSION cleave"));
  expect_same_changes();
}

std::vector<Plugin> plugins() {
  return {pgoutput(), pgoutput(sql("'proto_version', '1', 'binary', 'on'")),
          wal2json(sql("'format-version', '2', 'include-transaction', 'off', 'include-pk', 'on'")),
          wal2json(sql("'format-version', '1', 'add-tables', 'public.t,public.low'"))};
}

std::string label(const testing::TestParamInfo<Plugin>& each) {
  return fmt::format("{}_{}", each.param.name, each.index);
}

INSTANTIATE_TEST_SUITE_P(Cdc, CdcDecoder, testing::ValuesIn(plugins()), label);
INSTANTIATE_TEST_SUITE_P(Cdc, CdcDecoderOfPartitions, testing::ValuesIn(plugins()), label);

}  // namespace
}  // namespace cleave::test::cdc
