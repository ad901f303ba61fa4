// Upkeep with the server's own commands, pg_repack and partial dumps loses no row and no change.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/process.h"
#include "support/requirements.h"
#include "support/results.h"
#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Tools : public ClusterTest {
 protected:
  Tools() : ClusterTest({.workers = 1}) {
    db.execute(
        sql("CREATE TABLE t (id int PRIMARY KEY, n int, note text);"
            "INSERT INTO t SELECT g, 0 FROM generate_series(1, 40) g"));
    db.execute(sql("BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); COMMIT"));
    run(db, move_first_shard("t", 0));
  }

  // Of the table's shards on the coordinator, and their TOAST tables.
  int oldest_age() {
    return db.value<int>(
        sql("SELECT max(greatest(age(c.relfrozenxid), mxid_age(c.relminmxid))) FROM pg_class s"
            " JOIN pg_class c ON c.oid IN (s.oid, s.reltoastrelid)"
            " WHERE s.oid IN (SELECT shard_name::regclass FROM cleave.shards)"));
  }

  void follow_changes() {
    db.execute(sql("CREATE PUBLICATION p FOR TABLE t"));
    db.execute(sql("SELECT pg_create_logical_replication_slot('tools', 'pgoutput', true)"));
    db.execute(sql("UPDATE t SET n = 1"));
  }

  void expect_local_changes() {
    EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM pg_logical_slot_get_binary_changes('tools',"
                                " NULL, NULL, 'proto_version', '1', 'publication_names', 'p')"
                                " WHERE get_byte(data, 0) = ascii('U')")),
              local_rows);
  }

  void restore(const Command& options, const Database& into) {
    Command dump{"pg_dump", "--format=custom", "--file", file, database.conninfo()};
    dump.insert(dump.begin() + 1, options.begin(), options.end());
    output_of(dump);
    into.connect().execute(sql("CREATE EXTENSION IF NOT EXISTS cleave"));
    output_of({"pg_restore", "--jobs=3", "--exit-on-error", "--dbname", into.conninfo(), file});
  }

  const std::filesystem::path file = new_folder() / "dump";
  int local_rows = 0;

  void SetUp() override {
    local_rows =
        db.value<int>(sql("SELECT count(*) FROM t JOIN cleave.shards"
                          " ON shard_name::regclass = t.tableoid WHERE node_id = 0"));
    ASSERT_GT(local_rows, 0);
    ASSERT_LT(local_rows, 40);
  }
};

TEST_F(Tools, VacuumFreezesStubsAfterEveryKindOfRewrite) {
  const Sql horizons =
      sql("SELECT min(relfrozenxid::text::bigint) FROM pg_class"
          " WHERE oid IN (SELECT shard_name::regclass FROM cleave.shards)");
  for (const Sql& rewrite :
       {sql("SELECT"), sql("ALTER TABLE t ALTER n TYPE bigint"), sql("VACUUM FULL t"),
        sql("CLUSTER t USING t_pkey"), sql("TRUNCATE t")}) {
    SCOPED_TRACE(rewrite.text());
    db.execute(rewrite);
    EXPECT_LT(oldest_age(), 1'000'000);
    const auto now = db.value<std::int64_t>(sql("SELECT pg_current_xact_id()"));
    wait_until("VACUUM has passed the rewrite", [&] {
      db.execute(sql("VACUUM FREEZE t"));
      return db.value<std::int64_t>(horizons) >= now;
    });
  }
}

TEST_F(Tools, RebuildingCleavesCatalogLeavesSlotsReadable) {
  for (const Sql& statement :
       {sql("TRUNCATE cleave_internal.shard"),
        sql("ALTER TABLE cleave_internal.shard RESET (user_catalog_table)")}) {
    EXPECT_EQ(error_of(db, statement).state(), sqlstate::kNotSupported);
  }
  follow_changes();
  // Only dead rows of the catalog then tell whose the changes are.
  db.execute(sql("DROP TABLE t"));
  db.execute(sql("REINDEX SCHEMA CONCURRENTLY cleave_internal"));
  db.execute(sql("VACUUM FULL cleave_internal.shard, cleave_internal.distributed_table"));
  db.execute(sql("CLUSTER cleave_internal.shard USING shard_pkey"));
  expect_local_changes();
}

TEST_F(Tools, PgRepackRebuildsWhatItSafelyCanOnEveryNode) {
  if (!db.value<bool>(sql("SELECT count(*) > 0 FROM pg_available_extensions"
                          " WHERE name = 'pg_repack'"))) {
    skip_test("pg_repack is not installed");
  }
  follow_changes();
  const Sql files =
      sql("SELECT pg_relation_filenode(shard_name::regclass) FROM cleave.shards ORDER BY node_id");
  const std::vector<std::int64_t> before = db.values<std::int64_t>(files);
  const auto remote =
      db.value<std::string>(sql("SELECT shard_name FROM cleave.shards WHERE node_id = 1"));
  for (const int node : {0, 1}) {
    const pq::Address to = cluster.node(node).address();
    const Command repack{"pg_repack",
                         "--no-kill-backend",
                         "--host=" + to.at("host"),
                         "--port=" + to.at("port"),
                         "--username=postgres",
                         "--dbname=" + to.at("dbname")};
    cluster.node(node).connect().execute(sql("CREATE EXTENSION pg_repack"));
    output_of(repack);
    for (const std::string& table : {remote, std::string{"cleave_internal.shard"}}) {
      Command named = repack;
      named.push_back("--table=" + table);
      EXPECT_THAT(Program(named).finish().errors, HasSubstr("cannot repack"));
    }
  }
  EXPECT_THAT(db.values<std::int64_t>(files),
              testing::ElementsAre(testing::Ne(before[0]), before[1]));
  EXPECT_EQ(db.value<int>(sql("SELECT sum(n) FROM t")), 40);
  expect_local_changes();

  db.execute(
      sql("CREATE TABLE busy (id int PRIMARY KEY); CREATE TRIGGER repack_trigger AFTER INSERT"
          " ON busy FOR EACH ROW EXECUTE FUNCTION repack.repack_trigger()"));
  EXPECT_THAT(error_of(db, distribute("busy", "id", 2).call()).detail(), HasSubstr("pg_repack"));
}

TEST_F(Tools, ATableThatPgDumpIsGivenStandsForItsShards) {
  const Database only_table;
  restore({"--table=t"}, only_table);
  EXPECT_EQ(only_table.connect().value<int>(sql("SELECT count(*) FROM t")), 40);
  const Database no_rows;
  restore({"--exclude-table-data=t"}, no_rows);
  pq::Connection empty = no_rows.connect();
  EXPECT_EQ(text_of(empty, sql("SELECT count(*), (SELECT count(*) FROM cleave.shards) FROM t")),
            "0|2");
}

TEST_F(Tools, RestoredRowsFindTheirShardsWhenTheKeyHoldsOids) {
  db.execute(
      sql("CREATE TYPE mood AS ENUM ('a', 'b', 'c'); CREATE TABLE moods (id mood[]);"
          "INSERT INTO moods SELECT ARRAY[x, y, z] FROM unnest(enum_range(NULL::mood)) x,"
          " unnest(enum_range(NULL::mood)) y, unnest(enum_range(NULL::mood)) z"));
  run(db, distribute("moods", "id", 4));
  const Database copy;
  restore({}, copy);
  EXPECT_EQ(
      copy.connect().value<int>(sql(
          "SELECT count(*) FROM moods m, LATERAL (SELECT FROM moods WHERE id = m.id OFFSET 0) x")),
      27);
}

TEST_F(Tools, ADumpOfTheFirstReleaseListsNothingAndRestoresAllTheSame) {
  db.execute(sql("ALTER TABLE t REPLICA IDENTITY USING INDEX t_pkey; CREATE INDEX ON t (n)"));
  const Database restored;
  restore({"--section=pre-data", "--section=data"}, restored);
  pq::Connection copy = restored.connect();
  copy.execute(sql("UPDATE cleave_internal.distributed_table SET awaited = NULL"));
  restore({"--section=post-data"}, restored);
  EXPECT_EQ(text_of(copy, sql("SELECT count(*), bool_and(indisvalid), sum(indisreplident::int)"
                              " FROM pg_partition_tree('t') JOIN pg_index ON indrelid = relid")),
            "6|t|3");
}

TEST_F(Tools, OnlyReachesTheShardsOfATableFromADumpOfTheFirstRelease) {
  db.execute(
      sql("ALTER TABLE t ALTER n SET NOT NULL, ADD CONSTRAINT a_key UNIQUE (n, id);"
          "ALTER TABLE t REPLICA IDENTITY USING INDEX a_key; CREATE INDEX a ON t (note);"
          "CREATE INDEX b ON t (note, n); CREATE TABLE child (id int REFERENCES t)"));
  const Database restored;
  restore({"--section=pre-data", "--section=data"}, restored);
  pq::Connection copy = restored.connect();
  copy.execute(sql("UPDATE cleave_internal.distributed_table SET awaited = NULL"));
  restore({"--section=post-data"}, restored);
  const Sql indexes =
      sql("SELECT indexrelid::regclass::text, indisvalid, indisreplident, inhparent::regclass"
          " FROM pg_partition_tree('t') JOIN pg_index ON indrelid = relid"
          " LEFT JOIN pg_inherits ON inhrelid = indexrelid ORDER BY 1");
  EXPECT_EQ(text_of(copy, indexes), text_of(db, indexes));

  const Sql twin = sql("INSERT INTO t VALUES (1, 1)");
  copy.execute(
      sql("ALTER TABLE t DROP CONSTRAINT t_pkey CASCADE;"
          "CREATE UNIQUE INDEX once ON ONLY public.t (id)"));
  EXPECT_EQ(error_of(copy, twin).state(), SqlState{"23505"});
  copy.execute(
      sql("DROP INDEX once; ALTER TABLE ONLY public.t ADD CONSTRAINT t_pkey PRIMARY KEY (id)"));
  EXPECT_EQ(error_of(copy, twin).state(), SqlState{"23505"});
}

TEST_F(Tools, OnlyReachesTheShardsOfARestoredTableOnceItsDumpHasRun) {
  db.execute(sql("ALTER TABLE t REPLICA IDENTITY USING INDEX t_pkey, ENABLE ROW LEVEL SECURITY"));
  const Database restored;
  restore({}, restored);
  output_of({"pg_restore", "--clean", "--exit-on-error", "--dbname", restored.conninfo(), file});
  pq::Connection copy = restored.connect();
  EXPECT_EQ(text_of(copy, sql("SELECT count(*) FROM pg_index JOIN pg_class c ON c.oid = indrelid"
                              " WHERE indisreplident AND indisvalid AND relrowsecurity")),
            "3");
  copy.execute(
      sql("SET check_function_bodies = off; SET row_security = off;"
          "ALTER TABLE t DROP CONSTRAINT t_pkey;"
          "ALTER TABLE ONLY public.t ADD CONSTRAINT t_pkey PRIMARY KEY (id)"));
  EXPECT_EQ(error_of(copy, sql("INSERT INTO t VALUES (1)")).state(), SqlState{"23505"});
}

}  // namespace
}  // namespace cleave::test
