// A distributed table's changes against those of a plain table that gets the same statements.

#include <gmock/gmock.h>

#include <array>
#include <future>

#include "extension/capture/cluster_slots.h"
#include "support/wait.h"

namespace cleave::test::cdc {
namespace {

// Between them, these use every option that bears on a change. A worker's table has no defaults,
// and no gaps where columns were dropped before it came there.
std::vector<Plugin> plugins(bool local) {
  const Text on_coordinator{local ? "on" : "off"};
  return {
      pgoutput(),
      pgoutput(sql("'proto_version', '2', 'binary', 'on', 'streaming', 'on', 'messages', 'on'")),
      wal2json(sql("'format-version', '2', 'include-transaction', 'off', 'include-pk', 'on',"
                   "'include-default', {}, 'include-type-oids', 'on',"
                   "'include-column-positions', {}, 'filter-tables', '*.other,*.high'",
                   on_coordinator, on_coordinator)),
      wal2json(sql("'format-version', '1', 'include-not-null', 'on',"
                   "'add-tables', 'public.t,public.low'"))};
}

// The parameter is the number of workers. With one, every shard is on it.
class CdcDecoder : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  CdcDecoder() : ClusterTest({.workers = GetParam()}) {}

  void on_both(std::initializer_list<const char*> statements) {
    for (const char* statement : statements) {
      db.execute(Sql::verbatim(statement));
      plain.execute(Sql::verbatim(statement));
    }
  }

  // The slots are older than the distribution, so they would show whatever it leaked.
  void publish_and_distribute(const char* publication = "CREATE PUBLICATION feed FOR ALL TABLES") {
    on_both({publication});
    for (const Plugin& plugin : plugins(GetParam() == 0)) {
      slots.emplace_back(nodes, plugin);
      plain_slots.push_back(create_slot(plain, plugin));
    }
    db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 3)"));
  }

  // A worker gets a statement's new rows shard by shard. CdcClients checks the order per key.
  static Messages comparable(Messages messages) {
    if (GetParam() == 0) return messages;
    Messages parts;
    for (const std::string& message : messages) {
      // wal2json's first format has all of a transaction's changes in one message.
      for (std::size_t at = 0, end = 0; at < message.size(); at = end) {
        end = message.find(R"({"kind")", at + 1);
        const std::string part = message.substr(at, end - at);
        parts.push_back(
            part.starts_with(R"({"kind")") ? part.substr(0, part.find_last_not_of(",]}")) : part);
      }
    }
    std::ranges::sort(parts);
    return parts;
  }

  // Since the last call.
  void expect_same_changes() {
    for (std::size_t at = 0; at < slots.size(); ++at) {
      const Messages expected = take_changes(plain, plain_slots[at], slots[at].plugin());
      EXPECT_FALSE(expected.empty());
      EXPECT_EQ(comparable(slots[at].drain()), comparable(expected)) << slots[at].plugin();
    }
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
  std::vector<pq::Connection> nodes = connect_to_each(cluster, GetParam());
  std::vector<ClusterSlot> slots;
  std::vector<std::string> plain_slots;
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

TEST_P(CdcDecoder, SendsMessagesAndStreamsALargeTransactionOnlyOutsideACluster) {
  create_table();
  publish_and_distribute();
  for (pq::Connection& node : nodes) node.execute(sql("SET logical_decoding_work_mem = '64kB'"));
  on_both({"SELECT pg_logical_emit_message(true, 'note', 'before the rows')",
           "DO $$ BEGIN FOR i IN 11..700 LOOP INSERT INTO t (id) VALUES (i); END LOOP; END $$"});
  expect_same_changes();
  const Sql as_expected =
      GetParam() == 0 ? sql("stream_txns > 0") : sql("spill_txns > 0 AND stream_txns = 0");
  wait_until(nodes.back(), sql("SELECT {} FROM pg_stat_replication_slots WHERE slot_name = {}",
                               as_expected, Text{slots[1].name()}));
}

TEST_P(CdcDecoder, ShowsNullsAndWideRowsAroundDroppedColumns) {
  on_both(
      {"CREATE TABLE t (a bool, b text, id int PRIMARY KEY, c int8, d int2, e text, f float8,"
       " g int, h int8, i bool, v text)",
       "ALTER TABLE t DROP b, DROP g, REPLICA IDENTITY FULL"});
  publish_and_distribute();
  on_both({"INSERT INTO t VALUES (true, 1, 2, 3, 'four', 5, 6, false, 'eight')",
           "INSERT INTO t VALUES (NULL, 2, NULL, 3, NULL, 5, 6, NULL, 'eight')",
           "INSERT INTO t (id) VALUES (3)", "ALTER TABLE t DROP d",
           "UPDATE t SET h = NULL WHERE id = 1", "UPDATE t SET c = 9 WHERE id = 1",
           "DELETE FROM t WHERE id = 2"});
  expect_same_changes();
}

// A lock on the enum's labels stops the reader within the change, after wal2json has read the key.
TEST_P(CdcDecoder, KeepsTheKeyOfAChangeThatIsDecodedWhileItsTableIsAltered) {
  db.execute(
      sql("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, m mood);"
          "INSERT INTO t VALUES (1, 'calm')"));
  const auto expect_same_under_alter = [&](int node, const Sql& options) {
    const Plugin plugin = wal2json(options);
    pq::Connection reader = cluster.node(node).connect();
    // Before the locker, whose end lets the reader finish if the test throws.
    std::future<Messages> disturbed;
    pq::Connection locker = cluster.node(node).connect();
    const std::string slot = create_slot(locker, plugin);
    db.execute(sql("UPDATE t SET m = m"));
    const Messages undisturbed = changes_in(locker, slot, plugin);
    EXPECT_THAT(undisturbed, testing::Contains(testing::HasSubstr(R"("pk")")));

    const ProcessId backend = reader.backend();
    db.execute(sql("BEGIN; ALTER TABLE t ADD brief int; ALTER TABLE t DROP brief"));
    locker.execute(sql("BEGIN; LOCK pg_enum"));
    disturbed = std::async([&] { return changes_in(reader, slot, plugin); });
    wait_until_blocked(locker, backend);
    db.execute(sql("COMMIT"));
    locker.execute(sql("COMMIT"));
    EXPECT_EQ(disturbed.get(), undisturbed) << plugin;
    locker.execute(sql("SELECT pg_drop_replication_slot({})", Text{slot}));
  };
  const std::array formats{
      sql("'format-version', '1', 'include-pk', 'on'"),
      sql("'format-version', '2', 'include-pk', 'on', 'include-transaction', 'off'")};
  // A job changes a table while it is still a plain one.
  for (const Sql& format : formats) expect_same_under_alter(0, format);
  db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 3)"));
  for (const Sql& format : formats) expect_same_under_alter(GetParam(), format);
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

TEST_P(CdcDecoder, StillMapsChangesAfterTheTableIsDropped) {
  create_table();
  publish_and_distribute();
  write_rows();
  on_both({"DROP TABLE t"});
  expect_same_changes();
}

using CdcLocalDecoder = CdcDecoder;

TEST_P(CdcLocalDecoder, StillMapsChangesAfterTheExtensionIsDropped) {
  create_table();
  publish_and_distribute();
  write_rows();
  on_both({"DROP TABLE t"});
  db.execute(sql("DROP EXTENSION cleave"));
  expect_same_changes();
}

std::string label(const testing::TestParamInfo<int>& each) {
  return each.param == 0 ? "local" : "remote";
}

INSTANTIATE_TEST_SUITE_P(Cdc, CdcDecoder, testing::Values(0, 1), label);
INSTANTIATE_TEST_SUITE_P(Cdc, CdcDecoderOfPartitions, testing::Values(0, 1), label);
INSTANTIATE_TEST_SUITE_P(Cdc, CdcLocalDecoder, testing::Values(0), label);

}  // namespace
}  // namespace cleave::test::cdc
